"""The queue. The job row is the truth; a message only wakes a worker.

A worker holds a job through a claim: a random token in the row, with a lease that it must keep
renewing. Everything that it writes is on condition that the token is still there.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from gmie_service.errors import NotFoundError
from gmie_service.registry import events, garbage
from gmie_service.registry.database import Now
from gmie_service.registry.ids import is_token, new_token
from gmie_service.registry.plans import Plan
from gmie_service.registry.tables import Job, Project

UNFINISHED = ("queued", "running")


class ClaimLostError(Exception):
    """The lease lapsed and another worker has the job, or its project was deleted."""


@dataclass(frozen=True)
class Claim:
    job_id: str
    project_id: str
    token: str
    request_id: str | None
    kind: str


def get(session: Session, job_id: str, project_name: str | None = None) -> Job:
    """With `project_name`, the jobs of other projects are not found."""
    query = select(Job).filter_by(id=job_id)
    if project_name is not None:
        query = query.join(Project).where(Project.name == project_name)
    job = session.scalar(query) if is_token(job_id) else None
    if job is None:
        raise NotFoundError(f"There is no job with the id {job_id!r}.")
    return job


def listed(session: Session, project_id: str, unfinished: bool, before: int | None, limit: int) -> list[Job]:
    query = select(Job).filter_by(project_id=project_id).order_by(Job.position.desc()).limit(limit)
    if unfinished:
        query = query.where(Job.status.in_(UNFINISHED))
    return list(session.scalars(query if before is None else query.where(Job.position < before)))


def _awaited(project_id: str, column: Any) -> Select[Any]:
    return select(column).where(Job.project_id == project_id, Job.status.in_(UNFINISHED), ~Job.dry_run)


def awaited_classes(session: Session, project_id: str) -> set[int]:
    return {class_id for ids in session.scalars(_awaited(project_id, Job.class_ids)) for class_id in ids}


def doomed(session: Session, project_id: str) -> set[int]:
    """The classes and images that an unfinished job is going to remove."""
    query = _awaited(project_id, Job.plan).where(Job.kind.in_(("delete", "merge")))
    plans = map(Plan.model_validate, session.scalars(query))
    return {each for plan in plans for each in (*plan.retired_classes, *plan.delete_images)}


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
    """The jobs that can be claimed now, oldest first: at most one of each project."""
    return list(session.scalars(_claimable().with_only_columns(Job.id).order_by(Job.created_at)))


def claim(session: Session, job_id: str, lease_seconds: float, max_attempts: int) -> Claim | None:
    job = session.scalar(_claimable().where(Job.id == job_id).with_for_update(of=Job, skip_locked=True))
    if job is None:
        return None
    if job.attempts >= max_attempts:
        cause = job.error or "The worker stopped each time, which can mean that it ran out of memory."
        finish(session, job, error=gave_up(job.attempts, cause))
        return None
    job.status, job.claim, job.due_at = "running", new_token(), Now() + lease_seconds
    job.attempts += 1
    return Claim(job.id, job.project_id, job.claim, job.request_id, job.kind)


def gave_up(attempts: int, cause: str) -> str:
    return f"Gave up after {attempts} attempts. {cause} The images are kept; send the request again."


def renew(session: Session, claim: Claim, lease_seconds: float, progress: float) -> bool:
    """False when the claim is lost."""
    mine = update(Job).filter_by(id=claim.job_id, claim=claim.token)
    return (
        session.scalar(mine.values(due_at=Now() + lease_seconds, progress=progress).returning(Job.id))
        is not None
    )


def hold(session: Session, claim: Claim) -> Job:
    """The job, locked until the transaction ends."""
    job = session.scalar(select(Job).filter_by(id=claim.job_id, claim=claim.token).with_for_update())
    if job is None:
        raise ClaimLostError
    return job


def requeue(job: Job, delay_seconds: float, cause: str | None) -> None:
    job.status, job.claim, job.error, job.due_at = "queued", None, cause, Now() + delay_seconds


def finish(session: Session, job: Job, *, error: str | None = None) -> None:
    """End the job. Set its `version` and `activated` first: the event reports them."""
    job.status = "succeeded" if error is None else "failed"
    job.error, job.claim, job.finished_at = error, None, Now()
    if error is None:
        job.progress = 1.0
    if job.dry_run and (trial := Plan.model_validate(job.plan).trial):
        garbage.discard(session, [trial.folder])
    job.plan = {}
    reported = ("kind", "status", "version", "activated", "dry_run", "error")
    data = {"job_id": job.id} | {name: getattr(job, name) for name in reported}
    events.emit(session, job.project_id, "job.finished", data)
