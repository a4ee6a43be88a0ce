"""The Celery worker: a main process that sweeps and takes messages, and one child that runs jobs.

Celery replaces the child if it dies. Start more workers to run the jobs of more projects at once.
"""

import multiprocessing
import threading
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

from celery import signals

from gmie_service import broker
from gmie_service.logs import configure_logging
from gmie_service.registry import Registry
from gmie_service.settings import Settings
from gmie_worker.chores import Chores
from gmie_worker.sweeper import sweep

if TYPE_CHECKING:
    from gmie_worker.context import Context


def main() -> None:
    settings = Settings()
    app = broker.connect(str(settings.broker_url))
    announce = partial(broker.announce, app)
    stopping = multiprocessing.Event()

    @cache
    def context() -> "Context":
        from gmie_worker.context import Context

        return Context.start(settings, stopping)

    @app.task(name=broker.RUN_JOB)
    def run(job_id: str) -> None:
        from gmie_worker.job import run_job

        if run_job(context(), job_id):
            # The project's next job has just become claimable.
            sweep(context().registry, announce)

    def keep_sweeping() -> None:
        registry = Registry.open(settings)
        Chores(registry, settings)
        while not stopping.wait(settings.sweep_seconds):
            sweep(registry, announce)
            if settings.liveness_file:
                with suppress(OSError):  # a full disk must not end the sweeping
                    settings.liveness_file.touch()

    handlers = {
        signals.setup_logging: lambda **_: configure_logging(settings.log_level),
        signals.worker_process_init: lambda **_: context().warm(),
        signals.worker_ready: lambda **_: threading.Thread(target=keep_sweeping, daemon=True).start(),
        signals.worker_shutting_down: lambda **_: stopping.set(),
    }
    for signal, handler in handlers.items():
        signal.connect(handler, weak=False)

    # The child may have to download and export a backbone before it reports that it is up.
    app.conf.worker_proc_alive_timeout = settings.stall_seconds
    worker = app.Worker(
        pool="prefork",
        concurrency=1,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    raise SystemExit(worker.exitcode)


if __name__ == "__main__":
    main()
