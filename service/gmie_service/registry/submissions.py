"""Putting a request in its project's queue, exactly once."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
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
class Work:
    kind: str
    plan: Plan
    class_ids: list[int]
    findings: list[Finding] = field(default_factory=list)


def submit(
    database: Database, submission: Submission, request: Any, prepare: Callable[[Session, Project], Work]
) -> Job:
    """Run `prepare` with the project locked, and queue its work in the same transaction.

    `request` is any JSON that tells this request from a different one. A repeat with the same
    idempotency key gets the first job, and `prepare` is not run.
    """
    digest = hashlib.sha256(json.dumps([request, submission.dry_run]).encode()).hexdigest()
    with database.write() as session:
        project = projects.get(session, submission.project_id, lock=True)
        if submission.idempotency_key is not None:
            query = select(Job).filter_by(project_id=project.id, idempotency_key=submission.idempotency_key)
            if earlier := session.scalar(query):
                if earlier.request_digest != digest:
                    raise ConflictError(
                        f"This Idempotency-Key was used for another request (job {earlier.id}). Change it."
                    )
                return earlier
        work = prepare(session, project)
        job = Job(
            id=new_token(),
            project_id=project.id,
            position=project.next_id(),
            kind=work.kind,
            plan=work.plan.model_dump(mode="json", exclude_defaults=True),
            class_ids=work.class_ids,
            findings=[finding.model_dump() for finding in work.findings],
            dry_run=submission.dry_run,
            idempotency_key=submission.idempotency_key,
            request_digest=digest,
            request_id=submission.request_id,
            **dict.fromkeys(("version", "activated", "error", "report", "finished_at")),
        )
        session.add(job)
    return job
