"""Which hosts and web pages may call the service."""

import re
from ipaddress import ip_address

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware

from gmie_service.settings import Settings

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def allow_named_origins(app: FastAPI, settings: Settings) -> None:
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Content-Disposition", "Location", "Retry-After", "X-Request-ID"],
        )


def why_refused(method: str, headers: Headers, settings: Settings, loopback: bool) -> str | None:
    """The reason, if a web page elsewhere could have made a browser send this request."""
    host, allowed = headers.get("host", "").lower(), settings.allowed_hosts
    name = re.sub(r":\d+$", "", host).strip("[]")
    # Off loopback a key is always needed, and the machine's names are unknown unless they were given.
    if (loopback or allowed) and not _is_loopback(name) and name not in allowed:
        return f"The Host {name!r} is not a name of this service. GMIE_ALLOWED_HOSTS lists those."
    if origin := headers.get("origin"):
        if origin in settings.cors_origins:
            return None
        authority = origin.lower().partition("://")[2]
        if not authority or (authority != host and authority not in allowed):
            return (
                f"Requests from pages at {origin!r} are refused. GMIE_CORS_ORIGINS lists those that may call."
            )
    if method not in SAFE_METHODS and headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return "Requests from pages of other sites are refused. GMIE_CORS_ORIGINS lists those that may call."
    return None


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
