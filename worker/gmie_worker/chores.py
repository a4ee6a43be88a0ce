"""A worker's periodic work. Each chore has its own thread, so it holds up neither jobs nor other chores.

Every worker does every chore, so a chore must be safe to run in several processes at once.
"""

import threading
from collections.abc import Callable

import structlog

from gmie_service.errors import UnavailableError
from gmie_service.registry import Registry, garbage, inbox
from gmie_service.settings import Settings

Chore = Callable[[Registry, Settings], object]

CHORES: dict[str, Chore] = {
    "garbage": lambda registry, _: garbage.collect(registry),
    "inbox": inbox.expire,
}

log = structlog.get_logger(__name__)


class Chores:
    """Runs each chore now, every `sweep_seconds` and when woken, until the process ends."""

    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry, self._settings = registry, settings
        self._woken = {name: threading.Event() for name in CHORES}
        for name in CHORES:
            threading.Thread(target=self._repeat, args=[name], name=f"gmie-{name}", daemon=True).start()

    def wake(self) -> None:
        for woken in self._woken.values():
            woken.set()

    def _repeat(self, name: str) -> None:
        while True:
            self._woken[name].clear()
            try:
                CHORES[name](self._registry, self._settings)
            except UnavailableError as error:
                log.warning("chore failed", chore=name, error=str(error))
            except Exception:
                log.exception("chore failed", chore=name)
            self._woken[name].wait(self._settings.sweep_seconds)
