"""Putting a request in its project's queue, exactly once."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError
from gmie_service.registry import projects
from gmie_service.registry.database import Database
from gmie_service.registry.ids import new_token
from gmie_service.registry.plans import Finding, Plan
from gmie_service.registry.tables import Job, Project


@dataclass(frozen=True)
class Submission:
    project_id: str
    dry_run: bool = False
    idempotency_key: str | None = None
    request_id: str | None = None


@dataclass(frozen=True)
class Queue:
    """A project's queue, open for one request. The project is locked."""

    session: Session
    project: Project
    submission: Submission
    digest: str
    #: The job that this request made when it was first sent. Answer with it, and add nothing.
    earlier: Job | None

    def add(
        self,
        kind: str,
        plan: Plan,
        *,
        summary: str,
        class_ids: Sequence[int] = (),
        findings: Sequence[Finding] = (),
        **details: object,
    ) -> Job:
        """`summary` says what the job does, with the classes' names and no file's. It outlives them."""
        job = Job(
            id=new_token(),
            project_id=self.project.id,
            position=self.project.next_id(),
            kind=kind,
            plan=plan.model_dump(mode="json", exclude_defaults=True),
            class_ids=list(class_ids),
            findings=[finding.model_dump() for finding in findings],
            details={"summary": summary, **details},
            dry_run=self.submission.dry_run,
            idempotency_key=self.submission.idempotency_key,
            request_digest=self.digest,
            request_id=self.submission.request_id,
        )
        self.session.add(job)
        self.session.flush()
        self.session.refresh(job)  # it is read after the session has closed
        return job


@contextmanager
def open_queue(database: Database, submission: Submission, request: Any) -> Iterator[Queue]:
    """One transaction. `request` is any JSON that tells this request from a different one."""
    digest = hashlib.sha256(json.dumps([request, submission.dry_run]).encode()).hexdigest()
    with database.write() as session:
        project = projects.get(session, submission.project_id, lock=True)
        yield Queue(session, project, submission, digest, _earlier_job(session, submission, digest))


def _earlier_job(session: Session, submission: Submission, digest: str) -> Job | None:
    if submission.idempotency_key is None:
        return None
    earlier = session.scalar(
        select(Job).filter_by(project_id=submission.project_id, idempotency_key=submission.idempotency_key)
    )
    if earlier is not None and earlier.request_digest != digest:
        raise ConflictError(
            "This Idempotency-Key was used for another request. Change it.",
            code="key_reused",
            job_id=earlier.id,
        )
    return earlier
