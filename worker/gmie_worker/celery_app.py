"""The Celery worker: a main process that sweeps and takes messages, and one child that runs jobs.

Celery replaces the child if it dies. Start more workers to run the jobs of more projects at once. The
child is spawned on every system, since neither threads nor CUDA survive a fork.
"""

import os
import signal
import threading
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import structlog
from celery import Celery, shared_task, signals
from celery.worker import state

from gmie_core.vision.errors import CudaUnusableError
from gmie_service import broker
from gmie_service.logs import configure_logging
from gmie_service.registry import Registry
from gmie_service.settings import Settings
from gmie_worker.chores import Chores
from gmie_worker.startup import take_over
from gmie_worker.sweeper import due_jobs

if TYPE_CHECKING:
    from gmie_worker.context import Context

#: From the main process to the child: hand a long job back, and start no other.
STOP = signal.SIGUSR2
#: From the child to the main process: no child can work here, so exit.
GIVE_UP = signal.SIGUSR2

log = structlog.get_logger(__name__)
_stopping = threading.Event()


@signals.setup_logging.connect
def _configure_logging(**_: object) -> None:
    configure_logging(Settings().log_level)


@cache
def _context() -> "Context":
    settings = Settings()
    return take_over(settings, Registry.open(settings), _stopping)


@signals.worker_process_init.connect
def _start_child(**_: object) -> None:
    signal.signal(STOP, _stop_child)
    try:
        _context()
    except CudaUnusableError as error:
        log.error("worker cannot start", error=str(error))
        _stopping.set()
        os.kill(os.getppid(), GIVE_UP)


def _stop_child(*_: object) -> None:
    _stopping.set()
    log.info("worker stopping")


@shared_task(name=broker.RUN_JOB)
def run_due_jobs(_job_id: str) -> None:
    """Until none is left, so that a job which waited behind another needs no second message."""
    from gmie_worker.job import run_due

    while not _stopping.is_set() and run_due(_context()):
        pass


def _keep_sweeping(app: Celery, settings: Settings) -> None:
    """Finds the work that no message brought. It sends one only when the child has nothing to do."""
    registry = Registry.open(settings)
    Chores(registry, settings)
    while not _stopping.wait(settings.sweep_seconds):
        if not state.reserved_requests and (due := due_jobs(registry)):
            broker.announce(app, due[0])
        if settings.liveness_file:
            with suppress(OSError):  # a full disk must not end the sweeping
                settings.liveness_file.touch()


def main() -> None:
    settings = Settings()
    app = broker.connect(str(settings.broker_url))
    app.conf.update(
        imports=[__name__],
        worker_pool_start_method="spawn",
        # The child may have to download and export a backbone before it reports that it is up.
        worker_proc_alive_timeout=settings.stall_seconds,
    )
    worker = app.Worker(
        pool="prefork",
        concurrency=1,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )

    @signals.worker_ready.connect
    def sweep(**_: Any) -> None:
        threading.Thread(target=_keep_sweeping, args=[app, settings], daemon=True).start()

    @signals.worker_shutting_down.connect
    def stop(**_: Any) -> None:
        _stopping.set()
        for child in worker.pool.info.get("processes", []):
            with suppress(ProcessLookupError):
                os.kill(child, STOP)

    gave_up = threading.Event()

    def give_up(*_: object) -> None:
        gave_up.set()
        signal.raise_signal(signal.SIGTERM)

    signal.signal(GIVE_UP, give_up)
    worker.start()
    raise SystemExit(1 if gave_up.is_set() else worker.exitcode)
