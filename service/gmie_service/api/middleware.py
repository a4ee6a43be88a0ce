"""Around every request: its id, the proxy's prefix, the refusal of strangers, the log line and the timing."""

import re
import time
from urllib.parse import urlsplit

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gmie_service.api.origins import SAFE_METHODS, why_refused
from gmie_service.api.problems import problem
from gmie_service.api.state import Service
from gmie_service.registry.ids import new_token

KNOWN_METHODS = (*SAFE_METHODS, "POST", "PUT", "PATCH", "DELETE")
REPLY_HEADERS = {"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"}
QUIET_PATHS = ("/health/", "/static/", "/metrics")

log = structlog.get_logger(__name__)


def with_prefix(path: str, prefix: str) -> str:
    """Some proxies strip their prefix and some pass it on, so a path may have it already."""
    return path if f"{path}/".startswith(f"{prefix}/") else prefix + path


class Front:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        service, method, prefix = self._service, scope["method"], self._service.settings.root_path
        started, headers, status = time.perf_counter(), Headers(scope=scope), 0
        offered = headers.get("x-request-id", "")
        request_id = offered if re.fullmatch(r"[\w.-]{1,64}", offered, re.ASCII) else new_token()
        state = scope.setdefault("state", {})
        state["request_id"] = request_id
        scope["root_path"], scope["path"] = prefix, with_prefix(scope["path"], prefix)

        async def send_stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, reply = message["status"], MutableHeaders(scope=message)
                reply.update(REPLY_HEADERS | {"X-Request-ID": request_id})
                if location := reply.get("location"):
                    # Only the path: behind a proxy the service knows neither its scheme nor its port.
                    target = urlsplit(location)
                    reply["Location"] = with_prefix(target.path, prefix) + (
                        target.query and f"?{target.query}"
                    )
            await send(message)

        refusal = why_refused(method, headers, service.settings, service.loopback)
        with structlog.contextvars.bound_contextvars(request_id=request_id):
            path = scope["path"].removeprefix(prefix)
            await (problem(403, refusal) if refusal else self._app)(scope, receive, send_stamped)
            seconds = time.perf_counter() - started
            label = method if method in KNOWN_METHODS else "other"
            service.metrics.request_seconds.labels(label, state.get("route", "other"), status).observe(
                seconds
            )
            write = log.debug if path.startswith(QUIET_PATHS) else log.info
            write("request", method=method, path=path, status=status, seconds=round(seconds, 4))
        return None
