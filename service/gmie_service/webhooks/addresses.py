"""Where a webhook may point. A cloud machine hands out its credentials at a link-local address."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network

import httpx

from gmie_service.errors import InvalidError

#: The metadata services of AWS (IPv6), Google (IPv6) and Alibaba, which are not link-local.
METADATA = {ip_address(each) for each in ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200")}
NAT64 = ip_network("64:ff9b::/96")


def check_url(text: str) -> None:
    """Looks nothing up: a host's name is checked by `resolve`, at every delivery."""
    try:
        url = httpx.URL(text)
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65_535:
            raise httpx.InvalidURL("it needs http:// or https://, a host, and a port below 65536")
        with suppress(socket.gaierror):
            for *_, address in socket.getaddrinfo(url.raw_host, None, flags=socket.AI_NUMERICHOST):
                _check_address(str(address[0]))
    except (httpx.InvalidURL, UnicodeError) as error:
        raise InvalidError(f"`url` is not an address like https://shop.example/gmie: {error}.") from error


async def resolve(url: httpx.URL) -> list[str]:
    """The host's addresses. Connect to these, since a second look-up could give others."""
    found = await asyncio.to_thread(socket.getaddrinfo, url.raw_host, None, type=socket.SOCK_STREAM)
    addresses = [str(address[0]) for *_, address in found]
    for address in addresses:
        _check_address(address)
    return addresses


def _check_address(text: str) -> None:
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in NAT64):
        address = ip_address(address.packed[-4:])
    if address.is_link_local or address.is_multicast or address.is_unspecified or address in METADATA:
        raise InvalidError(
            f"Webhooks are not sent to {address}: link-local, multicast, unspecified and cloud metadata "
            "addresses are refused. Give the receiver's own address."
        )
