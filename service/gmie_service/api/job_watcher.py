"""Tells waiting requests that their job has ended. However many wait, one task asks the database."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fastapi.concurrency import run_in_threadpool

from gmie_service.errors import OutageError
from gmie_service.registry import queued
from gmie_service.registry.database import Database

#: Between two looks. A job that has just been sent may end at once, so the pause starts short and grows.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.01, 0.25


class JobWatcher:
    """Use it from the event loop only."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ends: dict[str, asyncio.Event] = {}
        self._waiting: Counter[str] = Counter()
        self._newest = 0.0
        self._task: asyncio.Task[None] | None = None

    @contextmanager
    def watching(self, job_id: str) -> Iterator[asyncio.Event]:
        """The event is set when the job has ended, or is gone with its project."""
        if job_id not in self._ends:
            self._ends[job_id], self._newest = asyncio.Event(), time.monotonic()
        self._waiting[job_id] += 1
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())
        try:
            yield self._ends[job_id]
        finally:
            self._waiting[job_id] -= 1
            if not self._waiting[job_id]:
                del self._waiting[job_id], self._ends[job_id]

    async def _watch(self) -> None:
        while self._ends:
            pause = SHORTEST_PAUSE + (time.monotonic() - self._newest) / 50 + len(self._ends) / 1000
            await asyncio.sleep(min(pause, LONGEST_PAUSE))
            watched = dict(self._ends)
            with suppress(OutageError):
                for job_id in watched.keys() - await run_in_threadpool(self._unfinished, list(watched)):
                    watched[job_id].set()

    def _unfinished(self, job_ids: list[str]) -> set[str]:
        with self._database.read() as session:
            return queued.unfinished_among(session, job_ids)
