"""Keeps a claim alive for as long as its job moves."""

import os
import threading
import time
from contextlib import suppress
from typing import Self

import structlog

from gmie_service.errors import UnavailableError
from gmie_service.registry import jobs
from gmie_service.registry.jobs import Claim, ClaimLostError
from gmie_worker.context import Context

EXIT_STALLED = 70

log = structlog.get_logger(__name__)


class StoppingError(Exception):
    """The process was asked to stop, and a long job is better handed on."""


class Heartbeat:
    def __init__(self, context: Context, claim: Claim) -> None:
        self._context, self._claim = context, claim
        self._progress = 0.0
        self._moved_at = time.monotonic()
        self._lost = False
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat, name="gmie-heartbeat", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def advance(self, progress: float) -> None:
        if self._lost:
            raise ClaimLostError
        self._progress, self._moved_at = max(progress, self._progress), time.monotonic()

    def checkpoint(self) -> None:
        """Call it between the chunks of long work, when all that is done so far has been saved.

        It raises when the job should be handed back to the queue, which costs it no attempt.
        """
        if self._context.stopping.is_set():
            raise StoppingError

    def _beat(self) -> None:
        settings = self._context.settings
        # Often enough for a progress bar, too.
        while not self._lost and not self._ended.wait(min(0.5, settings.lease_seconds / 4)):
            if time.monotonic() - self._moved_at > settings.stall_seconds:
                # Native code cannot be interrupted. Whoever started this process starts another.
                log.error("job stalled, ending the process", job_id=self._claim.job_id)
                os._exit(EXIT_STALLED)
            with suppress(UnavailableError), self._context.registry.database.write() as session:
                self._lost = not jobs.renew(session, self._claim, settings.lease_seconds, self._progress)
