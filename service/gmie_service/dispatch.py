"""How the API wakes a worker: a child process of its own, or Celery. Waking never blocks or fails."""

import os
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Protocol

import structlog

from gmie_service.registry.ids import new_token
from gmie_service.settings import Settings

#: The variable that tells a process which runs jobs whose successor it is.
WORKER_NAME = "GMIE_WORKER_NAME"
RESTART_SECONDS = 1
DRAIN_SECONDS = 20

log = structlog.get_logger(__name__)


class Dispatcher(Protocol):
    def wake(self, job_id: str) -> None: ...

    def close(self) -> None: ...


def worker_environment(settings: Settings) -> dict[str, str]:
    return os.environ | {"GMIE_DATA_DIR": str(settings.data_dir), WORKER_NAME: new_token()}


def start_dispatcher(settings: Settings) -> Dispatcher:
    return CeleryDispatcher(settings.broker_url) if settings.broker_url else EmbeddedDispatcher(settings)


class CeleryDispatcher:
    def __init__(self, broker_url: str) -> None:
        from gmie_service import broker

        app = broker.connect(broker_url)
        self._job_ids: queue.Queue[str] = queue.Queue(maxsize=100)

        def publish() -> None:
            while True:
                broker.announce(app, self._job_ids.get())

        threading.Thread(target=publish, name="gmie-publish", daemon=True).start()

    def wake(self, job_id: str) -> None:
        with suppress(queue.Full):
            self._job_ids.put_nowait(job_id)

    def close(self) -> None:
        """The sweeper announces whatever is left."""


class EmbeddedDispatcher:
    """Keeps `gmie_worker.embedded` running. A byte on its standard input wakes it, and the end stops it."""

    def __init__(self, settings: Settings) -> None:
        self._environment = worker_environment(settings)
        self._childs_end, self._our_end = os.pipe()
        os.set_blocking(self._our_end, False)
        self._closing = threading.Event()
        self._child = self._spawn()
        self._supervisor = threading.Thread(target=self._supervise, name="gmie-supervise", daemon=True)
        self._supervisor.start()

    def _spawn(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-m", "gmie_worker.embedded"]
        return subprocess.Popen(command, stdin=self._childs_end, env=self._environment)

    def _supervise(self) -> None:
        while True:
            status = self._child.wait()
            if self._closing.wait(RESTART_SECONDS):
                return
            log.error("worker stopped, starting another", status=status)
            self._child = self._spawn()

    def wake(self, job_id: str) -> None:
        with suppress(BlockingIOError):
            os.write(self._our_end, b".")

    def close(self) -> None:
        self._closing.set()
        os.close(self._our_end)
        self._supervisor.join(DRAIN_SECONDS)
        self._child.kill()
