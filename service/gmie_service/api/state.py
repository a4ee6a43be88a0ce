"""What an API process holds, and how routes get at it."""

import os
import threading
from contextlib import suppress
from typing import Annotated

import anyio
import structlog
import torch
from fastapi import Depends, Path, Request

from gmie_core.vision.errors import CudaFaultError, CudaUnusableError
from gmie_service.allocator import return_large_buffers
from gmie_service.backbones import Backbones
from gmie_service.dispatch import Dispatcher
from gmie_service.errors import OutageError, UnavailableError
from gmie_service.inference.models import Models
from gmie_service.inference.predictor import Predictor
from gmie_service.inference.recorder import Recorder
from gmie_service.inference.review import Review
from gmie_service.metrics import Metrics
from gmie_service.registry import Registry
from gmie_service.registry.tables import Project
from gmie_service.settings import Settings

RETRY_SECONDS = 15
RELEASE_SECONDS = 30
#: Between a fault of the GPU and the end of the process, in which the replies that name it go out.
LAST_SECONDS = 1
EXIT_GPU_FAULT = 70

log = structlog.get_logger(__name__)


class Service:
    def __init__(
        self, settings: Settings, registry: Registry, dispatcher: Dispatcher, *, loopback: bool
    ) -> None:
        self.settings, self.registry, self.dispatcher = settings, registry, dispatcher
        self.loopback = loopback
        self.database = registry.database
        self.metrics = Metrics(registry.database)
        self.backbones = Backbones(settings)
        self.models = Models(registry, self.backbones)
        self.recorder = Recorder(settings, registry, self.metrics)
        self.predictor = Predictor(settings, self.database, self.models, self.recorder, self.metrics)
        self.review = Review(registry, self.backbones, self.models, self.recorder, dispatcher)
        #: Why the process is not ready, or None.
        self.not_ready: UnavailableError | None = UnavailableError(
            "The backbone is being loaded.", code="loading"
        )
        self.draining_since: float | None = None
        # Slow work has threads of its own, so that it never takes those that predictions need.
        self.upload_threads = anyio.CapacityLimiter(8)
        self.thumbnail_threads = anyio.CapacityLimiter(2)
        self.torch_threads = anyio.CapacityLimiter(1)
        self._closed = threading.Event()

    def start(self) -> None:
        # A head is too small to gain from more, and torch's idle threads would spin beside the backbone's.
        torch.set_num_threads(1)
        return_large_buffers()
        self.recorder.start()
        threading.Thread(target=self._tend_backbones, name="gmie-backbones", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self.predictor.close()
        self.recorder.close()
        self.dispatcher.close()

    def end_after(self, fault: CudaFaultError | CudaUnusableError) -> None:
        """Only a new process can use the GPU again, and whoever started this one starts that."""
        log.error("GPU failed, ending the process", error=str(fault))
        self.not_ready = UnavailableError(str(fault))
        # An orderly exit would call into CUDA, where it can hang.
        threading.Timer(LAST_SECONDS, os._exit, [EXIT_GPU_FAULT]).start()

    def _tend_backbones(self) -> None:
        """Load those in use, and from then on release those that no longer are."""
        try:
            while failure := self._warm():
                self.not_ready = UnavailableError(failure)
                if self._closed.wait(RETRY_SECONDS):
                    return
        except (CudaFaultError, CudaUnusableError) as fault:
            self.end_after(fault)
            return
        self.not_ready = None
        log.info("ready")
        while not self._closed.wait(RELEASE_SECONDS):
            with suppress(OutageError):
                self.models.release_unused()

    def _warm(self) -> str | None:
        try:
            return self.backbones.warm(self.database)
        except OutageError as error:
            return str(error)


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _project(request: Request, project: Annotated[str, Path(examples=["default"])]) -> Project:
    """The guard has read it, along with the caller's key."""
    return request.state.project


TheService = Annotated[Service, Depends(_service)]
TheProject = Annotated[Project, Depends(_project)]
