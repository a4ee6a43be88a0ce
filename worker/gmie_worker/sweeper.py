"""Finds the jobs that can be claimed: those that are due, and those whose lease has lapsed."""

import structlog

from gmie_service.errors import UnavailableError
from gmie_service.registry import Registry, jobs

log = structlog.get_logger(__name__)


def due_jobs(registry: Registry) -> list[str]:
    """At most one of each project. None while the database cannot be read."""
    try:
        with registry.database.read() as session:
            return jobs.due(session)
    except UnavailableError as error:
        log.warning("sweep failed", error=str(error))
    except Exception:
        log.exception("sweep failed")
    return []
