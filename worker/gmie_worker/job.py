"""`run_job`: one attempt at one job. Safe to call at any time, any number of times, from any machine."""

import errno
import os
import time
from contextlib import suppress

import structlog
from sqlalchemy.orm import Session

from gmie_core.vision.errors import BackboneError, BackboneUnavailableError, CudaFaultError, CudaUnusableError
from gmie_core.vision.runtimes.devices import cuda_faults
from gmie_service.errors import OutageError, ServiceError
from gmie_service.registry import jobs
from gmie_service.registry.jobs import Claim, ClaimLostError
from gmie_service.registry.tables import Job
from gmie_worker.context import Context
from gmie_worker.heartbeat import Heartbeat, MakeWayError
from gmie_worker.runners import runner_for
from gmie_worker.sweeper import due_jobs

EXIT_NO_GPU = 69
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EIO)
SHORTEST_PAUSE_SECONDS = 1
LONGEST_PAUSE_SECONDS = 30

log = structlog.get_logger(__name__)


def run_due(context: Context) -> bool:
    """Give one turn to each project that has a job due. False when there is nothing to do for now."""
    ran = False
    try:
        for job_id in due_jobs(context.registry):
            ran |= not context.stopping.is_set() and run_job(context, job_id)
        if not ran:
            context.unload_unused()
    except OutageError as error:
        log.warning("sweep failed", error=str(error))
        return False
    return ran


def run_job(context: Context, job_id: str) -> bool:
    """False when the job could not be claimed: it is finished, held, not due or not first in its project."""
    settings = context.settings
    with context.registry.database.write() as session:
        claim = jobs.claim(session, job_id, context.worker, settings.lease_seconds, settings.max_attempts)
    if claim is None:
        return False
    with structlog.contextvars.bound_contextvars(job_id=job_id, request_id=claim.request_id):
        log.info("job started")
        started = time.perf_counter()
        try:
            with Heartbeat(context, claim) as heartbeat, cuda_faults(context.device):
                runner_for(claim.kind)(context, claim, heartbeat)
        except ClaimLostError:
            log.warning("job given up: it was cancelled, or another worker has it")
        except Exception as error:
            _end_attempt(context, claim, error)
            if isinstance(error, CudaFaultError | CudaUnusableError):
                log.error("the GPU cannot be used, ending the process", error=str(error))
                os._exit(EXIT_NO_GPU)  # only a new process can use CUDA again
        else:
            log.info("job succeeded", seconds=round(time.perf_counter() - started, 3))
    return True


def _end_attempt(context: Context, claim: Claim, error: Exception) -> None:
    """Waits for the database if need be: a lease that lapsed instead would count against the job."""
    waits_for = _outside_cause(error)
    if waits_for:
        log.warning("job waits", error=str(error))
    while True:
        with suppress(OutageError):
            with suppress(ClaimLostError), context.registry.database.write() as session:
                job = jobs.hold(session, claim)
                if waits_for:
                    jobs.hand_back(job, _pause(job), f"Waiting. {waits_for}")
                else:
                    _record(session, job, error, context.settings.max_attempts)
            return
        if context.stopping.is_set():
            return
        time.sleep(SHORTEST_PAUSE_SECONDS)


def _record(session: Session, job: Job, error: Exception, max_attempts: int) -> None:
    if isinstance(error, MakeWayError):
        log.info("job handed back")
        jobs.hand_back(job)
    elif isinstance(error, CudaFaultError):
        # Most likely the card's fault, but a job that brings it down every time must end too.
        jobs.requeue(job, 0, str(error))
    elif isinstance(error, ServiceError | BackboneError):
        log.warning("job failed", error=str(error))
        jobs.finish(session, job, error=str(error), code=getattr(error, "code", None))
    else:
        log.error("job attempt failed", attempt=job.attempts, exc_info=error)
        cause = f"The worker met an error ({type(error).__name__}); its log has the details."
        jobs.blame(session, job, max_attempts, cause)


def _outside_cause(error: Exception) -> str | None:
    """What the job has to wait for, if the fault is not its own. Libraries wrap such errors in theirs."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, OutageError | BackboneUnavailableError | CudaUnusableError):
            return str(cause)
        if isinstance(cause, OSError) and cause.errno in DISK_FAULTS:
            return f"The worker cannot use its disk: {cause.strerror}."
        cause = cause.__cause__
    return None


def _pause(job: Job) -> float:
    """A tenth of the time that it has waited, within limits."""
    return min(max((time.time() - job.created_at) / 10, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
