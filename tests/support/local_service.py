"""The API and a worker as threads of the test's own process: quick to start, and the worker can be held."""

import io
import random
import socket
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
import uvicorn
from PIL import Image

from gmie_service.api.app import create_app
from gmie_service.api.state import Service
from gmie_service.registry import Registry, garbage, projects, versions
from gmie_service.registry.ids import public_id
from gmie_service.settings import Settings
from gmie_worker.context import Context
from gmie_worker.job import run_job
from gmie_worker.sweeper import due_jobs
from tests.support.api import Api
from tests.support.processes import eventually


def photo(kind, index):
    """A PNG of blotches in the colours of `kind`, which the `colour` backbone tells apart."""
    chance = np.random.default_rng([kind, index])
    tint = [random.Random(f"{kind} {channel}").randint(30, 225) for channel in range(3)]
    blotches = (tint + chance.normal(0, 22, (8, 8, 3))).clip(0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(blotches).resize((64, 64), Image.Resampling.BILINEAR).save(file, "PNG")
    return file.getvalue()


def photos(kind, count=3, start=0):
    return [photo(kind, index) for index in range(start, start + count)]


class LocalService:
    """Stands in for `Server`, and is its own dispatcher."""

    key = None

    def __init__(self, data_dir, **settings):
        self.data_dir = Path(data_dir)
        self.settings = Settings(data_dir=data_dir, threads=1, **{"backbone": "colour"} | settings)
        self.registry = Registry.open(self.settings)
        self.registry.migrate()
        self._woken, self._stopping, self._working = threading.Event(), threading.Event(), threading.Lock()
        service = Service(self.settings, self.registry, self, loopback=True)
        self.context = Context(
            self.settings, self.registry, service.backbones, self._stopping, "local", torch.device("cpu")
        )
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(create_app(service), log_config=None, ws="none"))
        self._threads = [
            threading.Thread(target=self._server.run, args=[[self._listener]]),
            threading.Thread(target=self._work),
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        eventually(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self.close()
        for thread in self._threads:
            thread.join()

    def wake(self, job_id):
        self._woken.set()

    def close(self):
        self._stopping.set()
        self._woken.set()

    @contextmanager
    def held(self):
        """No job starts inside the block, and what the last one deleted is gone."""
        with self._working:
            yield

    def learned(self, project, number):
        """The public ids of the shots and of the negative examples that a version learned."""
        with self.registry.database.read() as session:
            learned = versions.training_set(session, projects.named(session, project).id, number)
        return set(map(public_id, learned.shots)), set(map(public_id, learned.negatives))

    def _work(self):
        while not self._stopping.is_set():
            self._woken.clear()
            with self._working:
                due = due_jobs(self.registry)
                for job_id in due:
                    run_job(self.context, job_id)
                garbage.collect(self.registry)
            if not due:
                self._woken.wait(0.5)


@pytest.fixture(scope="module")
def local_service(tmp_path_factory):
    with LocalService(tmp_path_factory.mktemp("local")) as running:
        yield running


@pytest.fixture
def local(local_service):
    """A fresh project on the `colour` backbone."""
    with closing(Api.fresh(local_service)) as fresh:
        yield fresh
