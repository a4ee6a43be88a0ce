"""The backbones that a process has loaded. Projects share a backbone, and backbones share their encoders."""

import threading
from collections import defaultdict
from collections.abc import Collection

import structlog

from gmie_core.vision.embedding import Embedder, load_embedder
from gmie_core.vision.errors import BackboneError, CudaUnusableError
from gmie_core.vision.runtimes.loading import collect_runtimes, return_freed_memory
from gmie_service.errors import UnavailableError
from gmie_service.registry import projects
from gmie_service.registry.database import Database
from gmie_service.settings import Settings

log = structlog.get_logger(__name__)


class BackboneChangedError(UnavailableError):
    """Vectors of two backbones must never meet."""


class Backbones:
    """A process that is `teaching` also reads class names, and spends no memory on a lone image's latency."""

    def __init__(self, settings: Settings, teaching: bool = False) -> None:
        self._teaching = teaching
        self._settings = settings
        self._loaded: dict[str, Embedder] = {}
        self._loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def get(self, name: str, fingerprint: str | None = None) -> Embedder:
        """Loads it on first use. `fingerprint` is that of the vectors that the caller already has."""
        with self._loading[name]:
            if (embedder := self._loaded.get(name)) is None:
                settings = self._settings
                embedder = self._loaded[name] = load_embedder(
                    name,
                    device=settings.device,
                    runtime=settings.runtime,
                    threads=settings.threads,
                    low_latency=not self._teaching,
                )
        if fingerprint not in (None, embedder.fingerprint):
            raise BackboneChangedError(
                f"The weights of the backbone '{name}' are not those that this project was taught with. "
                "Put the original ones back and restart, or move the project to another backbone."
            )
        return embedder

    def keep_only(self, names: Collection[str]) -> None:
        """Unload the other backbones, and give back freed memory. Work in progress keeps its backbone."""
        unused = set(self._loaded) - set(names)
        for name in unused:
            self._loaded.pop(name, None)
            log.info("backbone unloaded", backbone=name)
        if unused:
            collect_runtimes()
        return_freed_memory()

    def warm(self, database: Database) -> str | None:
        """Load the backbones in use. Returns why, if none could be: one failure spoils only its projects."""
        with database.read() as session:
            names = projects.backbones_in_use(session)
        failures = []
        for name in names:
            try:
                embedder = self.get(name)
                if self._teaching:
                    embedder.embed_names([])
            except CudaUnusableError:
                raise
            except BackboneError as error:
                log.error("backbone not loaded", backbone=name, error=str(error))
                failures.append(str(error))
        return failures[0] if failures and len(failures) == len(names) else None
