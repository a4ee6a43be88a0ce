"""Starts the service: migrations, the default project, a key where one is needed, the worker and the API."""

import gc
import resource
import signal
import socket
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from types import FrameType

import uvicorn

from gmie_core.vision.backbones import resolve_backbone
from gmie_core.vision.errors import BackboneError
from gmie_service.dispatch import start_dispatcher
from gmie_service.errors import ConflictError, InvalidError, UnavailableError
from gmie_service.registry import Registry, keys, projects
from gmie_service.settings import Settings

DRAIN_SECONDS = 20
#: Each large file of a form is spooled to a temporary file of its own.
OPEN_FILES = 10_000


def run_server(settings: Settings, host: str, port: int) -> None:
    listener = _listen(host, port)
    # A public name means a proxy in front, which brings other machines' requests to loopback.
    loopback = ip_address(listener.getsockname()[0]).is_loopback and not settings.allowed_hosts
    registry = Registry.open(settings)
    registry.migrate()
    _create_default_project(registry, settings)
    if not loopback and settings.api_key is None:
        _issue_first_key(registry)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))

    dispatcher = start_dispatcher(settings)

    # Imported late, so that this process and its worker load torch at the same time.
    from gmie_service.api.app import create_app
    from gmie_service.api.state import Service

    service = Service(settings, registry, dispatcher, loopback=loopback)

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            service.draining_since = service.draining_since or time.monotonic()
            super().handle_exit(sig, frame)

    shown_host = f"[{host}]" if ":" in host else host
    print(f"gmie is at http://{shown_host}:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(
        create_app(service),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    gc.freeze()  # or each full collection walks through all that the libraries hold
    # Having drained, uvicorn raises the signal again. That is a clean stop.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UnavailableError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another with --host or --port."
        ) from error


def _create_default_project(registry: Registry, settings: Settings) -> None:
    try:
        backbone = resolve_backbone(settings.backbone)
    except BackboneError as error:
        raise InvalidError(f"GMIE_BACKBONE: {error}") from error
    with suppress(ConflictError), registry.database.write() as session:  # another process was quicker
        if not projects.listed(session, limit=1):
            projects.create(session, projects.DEFAULT_NAME, backbone)


def _issue_first_key(registry: Registry) -> None:
    with registry.database.write() as session:
        if keys.has_administrator(session):
            return
        _, secret = keys.issue(session, "admin", None, "made at start-up")
        print(
            f"Other machines can reach this service, so it needs a key. This is the administrator's, "
            f"shown only once:\n\n    {secret}\n",
            file=sys.stderr,
            flush=True,
        )
