"""`run_job`: one attempt at one job. Safe to call at any time, any number of times, from any machine."""

import time
from contextlib import suppress

import structlog
from sqlalchemy.orm import Session

from gmie_core.vision.backbones import BackboneError
from gmie_service.errors import OutageError, ServiceError
from gmie_service.registry import jobs
from gmie_service.registry.jobs import Claim, ClaimLostError
from gmie_worker.context import Context
from gmie_worker.heartbeat import Heartbeat, StoppingError
from gmie_worker.runners import runner_for

log = structlog.get_logger(__name__)


def run_job(context: Context, job_id: str) -> bool:
    """False when the job could not be claimed: it is finished, held, not due or not first in its project."""
    settings, database = context.settings, context.registry.database
    with database.write() as session:
        claim = jobs.claim(session, job_id, settings.lease_seconds, settings.max_attempts)
    if claim is None:
        return False
    with structlog.contextvars.bound_contextvars(job_id=job_id, request_id=claim.request_id):
        log.info("job started")
        started = time.perf_counter()
        try:
            with Heartbeat(context, claim) as heartbeat:
                runner_for(claim.kind)(context, claim, heartbeat)
        except ClaimLostError:
            log.warning("job given up to another worker")
        except Exception as error:
            # If even this cannot be written, the lease lapses and the job is tried again.
            with suppress(ClaimLostError, OutageError), database.write() as session:
                _record_failure(session, claim, error, settings.max_attempts)
        else:
            log.info("job succeeded", seconds=round(time.perf_counter() - started, 3))
    return True


def _record_failure(session: Session, claim: Claim, error: Exception, max_attempts: int) -> None:
    job = jobs.hold(session, claim)
    if isinstance(error, StoppingError):
        log.info("job handed back")
        job.attempts -= 1
        jobs.requeue(job, 0, None)
    elif isinstance(error, ServiceError | BackboneError) and not isinstance(error, OutageError):
        log.warning("job failed", error=str(error))
        jobs.finish(session, job, error=str(error))
    else:
        log.error("job attempt failed", attempt=job.attempts, exc_info=error)
        if job.attempts < max_attempts:
            jobs.requeue(job, 2 ** (job.attempts - 1), _cause(error))
        else:
            jobs.finish(session, job, error=jobs.gave_up(job.attempts, _cause(error)))


def _cause(error: Exception) -> str:
    if isinstance(error, ServiceError):
        return str(error)
    return f"The worker met an error ({type(error).__name__}); its log has the details."
