"""What a worker process holds from one job to the next."""

import os
import threading
from dataclasses import dataclass

import structlog
import torch

from gmie_core.vision.runtimes.devices import resolve_device
from gmie_service.allocator import share_large_buffers
from gmie_service.backbones import Backbones
from gmie_service.errors import UnavailableError
from gmie_service.registry import Registry, projects
from gmie_service.settings import Settings

#: Predictions on the same machine come first.
NICENESS = 10

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Context:
    settings: Settings
    registry: Registry
    backbones: Backbones
    #: Set when the process is asked to stop.
    stopping: threading.Event
    #: The same for each process that one parent starts to run its jobs.
    worker: str
    device: torch.device

    @classmethod
    def start(
        cls, settings: Settings, registry: Registry, stopping: threading.Event, worker: str
    ) -> "Context":
        """Call it in the process that runs the jobs. Raises `CudaUnusableError`."""
        os.nice(NICENESS)
        share_large_buffers()
        # A session is many small steps, and threads that spin between them crawl on a busy machine.
        torch.set_num_threads(1)
        return cls(
            settings,
            registry,
            Backbones(settings, teaching=True),
            stopping,
            worker,
            resolve_device(settings.device),
        )

    def warm(self) -> None:
        """Load the backbones in use before the first job needs one. That job reports any failure."""
        try:
            self.backbones.warm(self.registry.database)
        except (UnavailableError, OSError) as error:
            log.warning("backbones not loaded", error=str(error))
        log.info("worker ready", pid=os.getpid())

    def unload_unused(self) -> None:
        with self.registry.database.read() as session:
            in_use = projects.backbones_in_use(session)
        self.backbones.keep_only(in_use)
