"""The service on threads of this process, for tests and benchmarks that must reach into it."""

import socket
import threading

import uvicorn

from gmie_core.vision.runtimes.devices import CPU
from gmie_service.api.app import create_app
from gmie_service.api.state import Service
from gmie_service.registry import Registry
from gmie_service.settings import Settings
from gmie_worker.context import Context
from gmie_worker.job import run_job
from gmie_worker.sweeper import due_jobs
from tests.support.processes import eventually


class InProcess:
    """Stands where a `Server` does. Its worker shares the API's backbones, and does no chores."""

    def __init__(self, folder, **settings):
        self.data_dir, self.key = folder / "data", None
        settings = Settings(data_dir=self.data_dir, **{"backbone": "light"} | settings)
        self.registry = Registry.open(settings)
        self.registry.migrate()
        self.service = Service(settings, self.registry, self, loopback=True)
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._context = Context(
            settings, self.registry, self.service.backbones, self._stopping, "thread", CPU
        )
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._http = uvicorn.Server(uvicorn.Config(create_app(self.service), log_config=None, ws="none"))
        self._threads = [
            threading.Thread(target=self._http.run, args=[[self._listener]], daemon=True),
            threading.Thread(target=self._work, daemon=True),
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        eventually(lambda: self._http.started)
        return self

    def __exit__(self, *_):
        self._http.should_exit = True
        for thread in self._threads:
            thread.join(60)
        self.registry.database.engine.dispose()

    def wake(self, _job_id):
        self._woken.set()

    def close(self):
        self._stopping.set()
        self._woken.set()

    def _work(self):
        while not self._stopping.is_set():
            self._woken.clear()
            if not sum(run_job(self._context, job_id) for job_id in due_jobs(self.registry)):
                self._woken.wait(1)
