"""What an API process holds, and how routes get at it."""

import threading
import time
from typing import Annotated

import anyio
import structlog
import torch
from fastapi import Depends, Path, Request

from gmie_core.vision.embedding import Embedder
from gmie_service.backbones import Backbones
from gmie_service.dispatch import Dispatcher
from gmie_service.errors import OutageError
from gmie_service.inference.allocator import return_large_buffers
from gmie_service.inference.models import Models
from gmie_service.inference.queue import EmbeddingQueue
from gmie_service.metrics import Metrics
from gmie_service.registry import Registry
from gmie_service.registry.tables import Project
from gmie_service.settings import Settings

RETRY_SECONDS = 15

log = structlog.get_logger(__name__)


class Service:
    def __init__(
        self, settings: Settings, registry: Registry, dispatcher: Dispatcher, *, loopback: bool
    ) -> None:
        self.settings, self.registry, self.dispatcher, self.loopback = (
            settings,
            registry,
            dispatcher,
            loopback,
        )
        self.database = registry.database
        self.metrics = Metrics(registry.database)
        self.backbones = Backbones(settings)
        self.models = Models(registry, self.backbones)
        #: Why the process is not ready, or None.
        self.not_ready: str | None = "The backbone is being loaded."
        self.draining_since: float | None = None
        #: Bytes of images that predict holds in memory now.
        self.held_bytes = 0
        # Slow work has threads of its own, so that it never takes those that predictions need.
        self.upload_threads = anyio.CapacityLimiter(8)
        self.thumbnail_threads = anyio.CapacityLimiter(2)
        self.torch_threads = anyio.CapacityLimiter(1)
        self.loading_threads = anyio.CapacityLimiter(8)
        self._queues: dict[str, EmbeddingQueue] = {}

    def start(self) -> None:
        # A head is too small to gain from more, and torch's idle threads would spin beside the backbone's.
        torch.set_num_threads(1)
        return_large_buffers()
        threading.Thread(target=self._warm, name="gmie-warm", daemon=True).start()

    def queue(self, embedder: Embedder) -> EmbeddingQueue:
        if embedder.name not in self._queues:
            observe = self.metrics.queue_seconds.observe
            self._queues[embedder.name] = EmbeddingQueue(embedder, self.settings.queue_capacity, observe)
        return self._queues[embedder.name]

    def close(self) -> None:
        for queue in self._queues.values():
            queue.close()
        self.dispatcher.close()

    def _warm(self) -> None:
        while True:
            try:
                self.not_ready = self.backbones.warm(self.database)
            except OutageError as error:
                self.not_ready = str(error)
            if self.not_ready is None:
                log.info("ready")
                return
            time.sleep(RETRY_SECONDS)


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _project(request: Request, project: Annotated[str, Path(examples=["default"])]) -> Project:
    """The guard has read it, along with the caller's key."""
    return request.state.project


TheService = Annotated[Service, Depends(_service)]
TheProject = Annotated[Project, Depends(_project)]
