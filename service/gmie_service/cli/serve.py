"""`gmie serve` and `gmie worker`."""

import os
import sys
from typing import Annotated

import typer

from gmie_client.cli.terminal import UsageError
from gmie_service.cli.installation import DataDir, configured


def serve(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a key, and makes one if there is none.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    data_dir: DataDir = None,
) -> None:
    """Run the API and the web page, with a worker of its own unless GMIE_BROKER_URL is set."""
    with configured(data_dir) as settings:
        from gmie_service.logs import configure_logging
        from gmie_service.server import run_server

        configure_logging(settings.log_level)
        if settings.device == "cuda":
            _require_cuda()
        run_server(settings, host, port)


def _require_cuda() -> None:
    from gmie_core.vision.errors import CudaUnusableError
    from gmie_core.vision.runtimes.devices import resolve_device

    try:
        resolve_device("cuda")
    except CudaUnusableError as error:
        raise UsageError(f"GMIE_DEVICE: {error}") from error


def worker(data_dir: DataDir = None) -> None:
    """Run a Celery worker for GMIE_BROKER_URL."""
    with configured(data_dir) as settings:
        if settings.broker_url is None:
            raise UsageError(
                "Set GMIE_BROKER_URL, such as redis://localhost:6379/0. "
                "Without a broker, `gmie serve` runs its own worker."
            )
        from gmie_service.dispatch import worker_environment
        from gmie_service.registry import Registry

        Registry.open(settings).migrate()
        command = [sys.executable, "-P", "-c", "from gmie_worker.celery_app import main; main()"]
        os.execve(sys.executable, command, worker_environment(settings))
