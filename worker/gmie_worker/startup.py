"""What a process does before it runs its first job."""

import gc
import os
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from gmie_service.dispatch import WORKER_NAME
from gmie_service.errors import OutageError
from gmie_service.registry import Registry, jobs
from gmie_service.settings import Settings

if TYPE_CHECKING:
    from gmie_worker.context import Context


def take_over(settings: Settings, registry: Registry, stopping: threading.Event) -> "Context":
    """Release the job that the last process died with, and load the backbones."""
    worker = os.environ[WORKER_NAME]
    with suppress(OutageError), registry.database.write() as session:  # else its lease lapses
        jobs.blame_crash(session, worker, settings.max_attempts)

    from gmie_worker.context import Context  # only now, since torch takes seconds to load

    context = Context.start(settings, registry, stopping, worker)
    gc.freeze()  # or each full collection walks through all that the libraries hold
    context.warm()
    return context
