"""The one transaction that ends a job and makes its version appear whole."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from gmie_service.registry import Registry, edits, garbage, jobs, projects
from gmie_service.registry.array_codec import pack
from gmie_service.registry.blobs import checksum, new_weights_key
from gmie_service.registry.database import in_chunks
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.jobs import Claim
from gmie_service.registry.plans import Finding, Plan
from gmie_service.registry.tables import Class, Evaluation, GraphSnapshot, Project, Version
from gmie_service.registry.training_set import TrainingSet


class ParentMovedError(Exception):
    """Another version was activated while the job ran, so it must run again."""


@dataclass(frozen=True)
class Measurement:
    kind: str
    figures: dict[str, Any]
    outcomes: ImageResults


@dataclass(frozen=True)
class Draft:
    parent: int | None
    #: None when this version's classes are the base classes.
    base: int | None
    #: None for a version without classes.
    weights: bytes | None
    manifest: dict[str, Any]
    ledger: TrainingSet
    new_class_ids: Sequence[int]
    graph: dict[str, np.ndarray]
    #: The preferred kind first.
    measurements: Sequence[Measurement]
    findings: Sequence[Finding]
    activate: bool


def register(registry: Registry, claim: Claim, plan: Plan, draft: Draft, *, dry_run: bool) -> None:
    key = None if dry_run or draft.weights is None else new_weights_key(claim.project_id)
    with garbage.provisional(registry, key) if key else nullcontext():
        if key and draft.weights:
            registry.blobs.put(key, draft.weights)
        with registry.database.write() as session:
            project = projects.get(session, claim.project_id, lock=True)
            job = jobs.hold(session, claim)
            if project.active_version != draft.parent:
                raise ParentMovedError
            if not dry_run:
                job.version = _add_version(session, project, claim.job_id, draft, key)
                if plan.mends:
                    edits.apply_edits(session, project, plan)
                if draft.activate:
                    project.active_version = job.version
            job.activated = draft.activate
            job.report = draft.measurements[0].figures
            job.findings = [*job.findings, *(finding.model_dump() for finding in draft.findings)]
            jobs.finish(session, job)


def _add_version(session: Session, project: Project, job_id: str, draft: Draft, key: str | None) -> int:
    number = (session.scalar(select(func.max(Version.number)).filter_by(project_id=project.id)) or 0) + 1
    session.add(
        Version(
            project_id=project.id,
            number=number,
            parent=draft.parent,
            base=draft.base or number,
            job_id=job_id,
            classes=len(draft.ledger.class_ids),
            blob_key=key,
            checksum=None if draft.weights is None else checksum(draft.weights),
            size=len(draft.weights or b""),
            manifest=draft.manifest,
            ledger=draft.ledger.to_bytes(),
        )
    )
    session.flush()
    session.add(GraphSnapshot(project_id=project.id, version=number, arrays=pack(**draft.graph)))
    session.add_all(
        Evaluation(
            project_id=project.id,
            version=number,
            kind=measurement.kind,
            preferred=rank == 0,
            figures=measurement.figures,
            outcomes=measurement.outcomes.to_bytes(),
        )
        for rank, measurement in enumerate(draft.measurements)
    )
    for chunk in in_chunks(draft.new_class_ids):
        session.execute(update(Class).where(Class.id.in_(chunk)).values(ever_learned=True))
    if key:
        garbage.keep(session, key)
    return number
