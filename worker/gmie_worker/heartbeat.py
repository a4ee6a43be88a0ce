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
#: A long job makes way at once for one that has not started, and after this long for another long one.
TURN_SECONDS = 60
#: Time for an idle worker to take a job, before a busy one makes way for it.
PICK_UP_SECONDS = 0.25

log = structlog.get_logger(__name__)


class MakeWayError(Exception):
    """The process was asked to stop, or another project's job waits."""


class Heartbeat:
    def __init__(self, context: Context, claim: Claim) -> None:
        self._context, self._claim = context, claim
        self._progress = claim.progress
        self._started_at = self._moved_at = time.monotonic()
        self._lost = False
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat, name="gmie-heartbeat", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def advance(self, progress: float) -> None:
        """`progress` is the share done of what was left when this attempt began."""
        if self._lost:
            raise ClaimLostError
        overall = self._claim.progress + (1 - self._claim.progress) * progress
        self._progress, self._moved_at = max(overall, self._progress), time.monotonic()

    def checkpoint(self, *, resumable: bool = True) -> None:
        """Call it between the chunks of long work, when a chunk has been saved that no attempt had before.

        It raises when the job should go back to the queue, which costs it no attempt. Work that is not
        `resumable` would start over, so it goes back only when the process has to stop.
        """
        others_wait = False
        if resumable:
            with self._context.registry.database.write() as session:
                jobs.note_saved_work(session, self._claim, self._progress)
                early = time.monotonic() - self._started_at < TURN_SECONDS
                others_wait = jobs.any_waiting(session, PICK_UP_SECONDS, unstarted=early)
        if others_wait or self._context.stopping.is_set():
            raise MakeWayError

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
