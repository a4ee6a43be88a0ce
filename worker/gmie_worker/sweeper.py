"""Finds the work that no message brought: due jobs and lapsed leases."""

from collections.abc import Callable

import structlog

from gmie_service.errors import UnavailableError
from gmie_service.registry import Registry, jobs

log = structlog.get_logger(__name__)


def sweep(registry: Registry, start: Callable[[str], object]) -> bool:
    """Call `start` with each job that can be claimed. True when there was one."""
    due = []
    try:
        with registry.database.read() as session:
            due = jobs.due(session)
        for job_id in due:
            start(job_id)
    except UnavailableError as error:
        log.warning("sweep failed", error=str(error))
        return False
    except Exception:
        log.exception("sweep failed")
        return False
    return bool(due)
