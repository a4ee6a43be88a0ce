"""Around every request: its id, the refusal of strangers, the log line and the timing."""

import re
import time
from collections.abc import Collection
from ipaddress import ip_address

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gmie_service.api.problems import SPOOL_FULL, problem
from gmie_service.api.state import Service
from gmie_service.errors import is_disk_full
from gmie_service.registry.ids import new_token

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
KNOWN_METHODS = (*SAFE_METHODS, "POST", "PUT", "PATCH", "DELETE")
REPLY_HEADERS = {"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"}

log = structlog.get_logger(__name__)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_name(authority: str) -> str:
    return re.sub(r":\d+$", "", authority).strip("[]")


def stranger(method: str, headers: Headers, allowed: Collection[str], loopback: bool) -> str | None:
    """Why the request is refused, if a web page elsewhere could have made a browser send it."""
    host = headers.get("host", "").lower()
    name = _host_name(host)
    # Off loopback a key is always needed, and the machine's names are unknown unless they were given.
    if (loopback or allowed) and not _is_loopback(name) and name not in allowed:
        return f"The Host {name!r} is not a name of this service. GMIE_ALLOWED_HOSTS lists those."
    if origin := headers.get("origin"):
        authority = origin.lower().partition("://")[2]
        if not authority or (authority != host and authority not in allowed):
            return f"Requests from pages at {origin!r} are refused. Only the service's own page may call it."
    if method not in SAFE_METHODS and headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return "Requests from pages of other sites are refused."
    return None


class Front:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers, status = time.perf_counter(), Headers(scope=scope), 0
        offered = headers.get("x-request-id", "")
        request_id = offered if re.fullmatch(r"[\w.-]{1,64}", offered, re.ASCII) else new_token()
        state = scope.setdefault("state", {})
        state["request_id"] = request_id

        async def send_stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(REPLY_HEADERS | {"X-Request-ID": request_id})
            await send(message)

        service, method = self._service, scope["method"]
        refusal = stranger(method, headers, service.settings.allowed_hosts, service.loopback)
        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await (problem(403, refusal) if refusal else self._app)(scope, receive, send_stamped)
            except Exception as error:
                log.exception("request failed")
                if status:
                    raise
                fault = (
                    f"The service met an error. Its log has the details under the request id {request_id}."
                )
                reply = problem(507, SPOOL_FULL) if is_disk_full(error) else problem(500, fault)
                await reply(scope, receive, send_stamped)
            seconds = time.perf_counter() - started
            label = method if method in KNOWN_METHODS else "other"
            service.metrics.request_seconds.labels(label, state.get("route", "other"), status).observe(
                seconds
            )
            write = log.debug if scope["path"].startswith(("/health/", "/static/", "/metrics")) else log.info
            write("request", method=method, path=scope["path"], status=status, seconds=round(seconds, 4))
        return None
