"""The child process of `gmie serve`. A byte on standard input wakes it, and the end of the input stops it."""

import os
import signal
import threading

import structlog

from gmie_core.vision.errors import CudaUnusableError
from gmie_service.logs import configure_logging
from gmie_service.registry import Registry
from gmie_service.settings import Settings
from gmie_worker.chores import Chores
from gmie_worker.startup import take_over

log = structlog.get_logger("gmie_worker.embedded")


def main() -> None:
    settings = Settings()
    configure_logging(settings.log_level)
    stopping, woken, working = threading.Event(), threading.Event(), threading.Lock()

    def stop(*_: object) -> None:
        stopping.set()
        log.info("worker stopping")
        with working:
            os._exit(0)

    def listen() -> None:
        while os.read(0, 4096):
            woken.set()
        stop()

    # Ctrl-C reaches the whole group. The parent first lets requests that wait for a job finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop).start())
    threading.Thread(target=listen, name="gmie-listen", daemon=True).start()

    registry = Registry.open(settings)
    chores = Chores(registry, settings)
    try:
        context = take_over(settings, registry, stopping)
    except CudaUnusableError as error:
        log.error("worker cannot start", error=str(error))
        raise SystemExit(1) from error

    from gmie_worker.job import run_due  # with torch

    while not stopping.is_set():
        woken.clear()
        with working:
            ran = run_due(context)
        if ran or woken.wait(settings.sweep_seconds):
            chores.wake()


if __name__ == "__main__":
    main()
