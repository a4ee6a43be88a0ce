"""The queue. The job row is the truth; a message only wakes a worker.

A worker holds a job through a claim: a random token in the row, with a lease that it must keep
renewing. Everything that it writes is on condition that the token is still there.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from gmie_service.errors import ConflictError, NotFoundError
from gmie_service.registry import events, garbage
from gmie_service.registry.database import Now, changed
from gmie_service.registry.ids import is_token, new_token
from gmie_service.registry.plans import Plan
from gmie_service.registry.tables import Job, Project

UNFINISHED = ("queued", "running")
#: An attempt that vanishes with its whole worker is one strike, since that is most often the machine's
#: doing. One that raises an error, or ends just the process that runs it, is this many.
OWN_FAULT = 3
#: A worker may write to the folder of a cancelled job until it notices.
NOTICE_SECONDS = 30


class ClaimLostError(Exception):
    """The lease lapsed and another worker has the job, or it was cancelled, or its project deleted."""


@dataclass(frozen=True)
class Claim:
    job_id: str
    project_id: str
    token: str
    request_id: str | None
    kind: str
    #: How far earlier turns have come.
    progress: float


def get(session: Session, job_id: str, project_name: str | None = None) -> Job:
    """With `project_name`, the jobs of other projects are not found."""
    query = select(Job).filter_by(id=job_id)
    if project_name is not None:
        query = query.join(Project).where(Project.name == project_name)
    job = session.scalar(query) if is_token(job_id) else None
    if job is None:
        raise NotFoundError("There is no such job.", code="no_such_job")
    return job


def listed(session: Session, project_id: str, unfinished: bool, before: int | None, limit: int) -> list[Job]:
    query = select(Job).filter_by(project_id=project_id).limit(limit)
    if unfinished:
        # With the bare column SQLite walks the index of positions, through every job that has ended.
        query = query.where(Job.status.in_(UNFINISHED)).order_by((Job.position + 0).desc())
    else:
        query = query.order_by(Job.position.desc())
    return list(session.scalars(query if before is None else query.where(Job.position < before)))


def count_by_status(session: Session) -> dict[str, int]:
    counts = session.execute(select(Job.status, func.count()).group_by(Job.status))
    return dict.fromkeys((*UNFINISHED, "succeeded", "failed"), 0) | dict(counts.all())


def longest_wait(session: Session) -> float:
    """The age in seconds of the oldest unfinished job."""
    return session.scalar(select(Now() - func.min(Job.created_at)).where(Job.status.in_(UNFINISHED))) or 0.0


def _claimable() -> Select[Any]:
    earlier = aliased(Job)
    blocked = exists().where(
        earlier.status.in_(UNFINISHED), earlier.project_id == Job.project_id, earlier.position < Job.position
    )
    return select(Job).where(Job.status.in_(UNFINISHED), Job.due_at <= Now(), ~blocked)


def due(session: Session) -> list[str]:
    """The jobs that can be claimed now, the longest due first: at most one of each project."""
    return list(session.scalars(_claimable().with_only_columns(Job.id).order_by(Job.due_at)))


def any_waiting(session: Session, seconds: float, *, unstarted: bool) -> bool:
    """Whether a job has been due for that long, and no worker has taken it."""
    query = _claimable().with_only_columns(Job.id).where(Job.due_at <= Now() - seconds)
    return session.scalar((query.where(Job.progress == 0) if unstarted else query).limit(1)) is not None


def claim(
    session: Session, job_id: str, worker: str, lease_seconds: float, max_attempts: int
) -> Claim | None:
    job = session.scalar(_claimable().where(Job.id == job_id).with_for_update(of=Job, skip_locked=True))
    if job is None or _give_up_if_spent(session, job, max_attempts):
        return None
    job.status, job.claim, job.worker, job.due_at = "running", new_token(), worker, Now() + lease_seconds
    job.error = job.error_code = None
    job.attempts += 1
    job.strikes += 1
    return Claim(job.id, job.project_id, job.claim, job.request_id, job.kind, job.progress)


def _give_up_if_spent(session: Session, job: Job, max_attempts: int) -> bool:
    if job.strikes < OWN_FAULT * max_attempts:
        return False
    cause = job.error or "The worker stopped each time, which can mean that it ran out of memory."
    error = f"Gave up after {job.attempts} attempts. {cause} The images are kept; send the request again."
    finish(session, job, error=error, code="gave_up")
    return True


def renew(session: Session, claim: Claim, lease_seconds: float, progress: float) -> bool:
    """False when the claim is lost."""
    mine = update(Job).filter_by(id=claim.job_id, claim=claim.token)
    return changed(session, mine.values(due_at=Now() + lease_seconds, progress=progress)) == 1


def hold(session: Session, claim: Claim) -> Job:
    """The job, locked until the transaction ends."""
    job = session.scalar(select(Job).filter_by(id=claim.job_id, claim=claim.token).with_for_update())
    if job is None:
        raise ClaimLostError
    return job


def note_saved_work(session: Session, claim: Claim, progress: float) -> None:
    """A job that gets further is not one that always fails, so its earlier strikes are forgiven."""
    job = hold(session, claim)
    job.progress, job.strikes = progress, 1


def hand_back(job: Job, delay_seconds: float = 0, waits_for: str | None = None) -> None:
    """To the queue, as if this attempt had not been made."""
    job.attempts -= 1
    job.strikes -= 1
    requeue(job, delay_seconds, waits_for)


def blame(session: Session, job: Job, max_attempts: int, cause: str | None = None) -> None:
    """The running attempt has failed through a fault that may be the job's own."""
    job.strikes += OWN_FAULT - 1
    requeue(job, min(2 ** (job.strikes // OWN_FAULT) - 2, 60), cause)
    _give_up_if_spent(session, job, max_attempts)


def blame_crash(session: Session, worker: str, max_attempts: int) -> None:
    """For a process that has just started: what `worker` still holds was running when the last one died."""
    held = select(Job).filter_by(status="running", worker=worker).with_for_update()
    for job in session.scalars(held).all():
        blame(session, job, max_attempts)


def requeue(job: Job, delay_seconds: float, cause: str | None) -> None:
    job.status, job.claim, job.error, job.due_at = "queued", None, cause, Now() + delay_seconds


def cancel(session: Session, job: Job) -> None:
    """A worker that runs it finds its claim gone, and can commit nothing more."""
    session.refresh(job, with_for_update=True)
    if job.status in UNFINISHED:
        kept = "" if job.dry_run else " Its images are kept."
        in_use = Plan.model_validate(job.plan).own_folders if job.status == "running" else []
        finish(session, job, error=f"It was cancelled.{kept}", code="cancelled")
        garbage.discard(session, in_use, after_seconds=NOTICE_SECONDS)
        session.flush()
        session.refresh(job)
    elif job.error_code != "cancelled":
        raise ConflictError(f"The job has {job.status} already, so it cannot be cancelled.", code="job_ended")


def finish(session: Session, job: Job, *, error: str | None = None, code: str | None = None) -> None:
    """End the job. Set its `version` and `activated` first: the event reports them."""
    job.status = "succeeded" if error is None else "failed"
    job.error, job.error_code, job.claim, job.finished_at = error, code, None, Now()
    if error is None:
        job.progress = 1.0
    else:
        job.idempotency_key = None  # so that the same request can be sent again
    if job.dry_run:
        garbage.discard(session, Plan.model_validate(job.plan).own_folders)
    job.plan = {}
    reported = ("kind", "status", "version", "activated", "dry_run", "error")
    data = {"job_id": job.id} | {name: getattr(job, name) for name in reported}
    events.emit(session, job.project_id, "job.finished", data)
