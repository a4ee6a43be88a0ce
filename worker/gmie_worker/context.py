"""What a worker process holds from one job to the next."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import structlog
import torch

from gmie_service.backbones import Backbones
from gmie_service.errors import UnavailableError
from gmie_service.registry import Registry
from gmie_service.settings import Settings

#: Predictions on the same machine come first.
NICENESS = 10

log = structlog.get_logger(__name__)


class Flag(Protocol):
    def is_set(self) -> bool: ...


@dataclass(frozen=True)
class Context:
    settings: Settings
    registry: Registry
    backbones: Backbones
    #: Set when the process is asked to stop.
    stopping: Flag

    @classmethod
    def start(cls, settings: Settings, stopping: Flag) -> "Context":
        """Call it in the process that runs the jobs: neither torch's threads nor CUDA survive a fork."""
        os.nice(NICENESS)
        # A session is many small steps, and threads that spin between them crawl on a busy machine.
        torch.set_num_threads(1)
        return cls(settings, Registry.open(settings), Backbones(settings), stopping)

    def warm(self) -> None:
        """Load the backbones in use before the first job needs one. That job reports any failure."""
        with suppress(UnavailableError):
            self.backbones.warm(self.registry.database)
        log.info("worker ready", pid=os.getpid())
