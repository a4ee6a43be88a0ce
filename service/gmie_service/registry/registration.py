"""The one transaction that ends a job and makes its version appear whole."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from gmie_core.vision.views import Region
from gmie_service.registry import Registry, edits, garbage, jobs, projects, versions
from gmie_service.registry.array_codec import pack
from gmie_service.registry.database import in_chunks
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.jobs import Claim
from gmie_service.registry.plans import Finding, Plan
from gmie_service.registry.tables import Class, Evaluation, GraphSnapshot, Job, Project, Version, WeightsBase
from gmie_service.registry.training_set import TrainingSet, pack_shot_counts


class ParentMovedError(Exception):
    """Another version was activated while the job ran, so it must run again."""


@dataclass(frozen=True)
class Measurement:
    kind: str
    figures: dict[str, Any]
    image_results: ImageResults


class WeightsFile(NamedTuple):
    blob_key: str
    checksum: str
    data: bytes


class _Stored(NamedTuple):
    """A version's weights once they are written."""

    blob_key: str
    checksum: str
    size: int
    bases: list[WeightsBase]


@dataclass(frozen=True)
class Draft:
    parent: int | None
    #: None when this version's classes are the base classes.
    base: int | None
    #: Only the last file is new. Empty for a version without classes.
    weights: Sequence[WeightsFile]
    manifest: dict[str, Any]
    training_set: TrainingSet
    new_class_ids: Sequence[int]
    graph: dict[str, np.ndarray]
    #: The preferred kind first.
    measurements: Sequence[Measurement]
    #: The parent's figures, for comparison.
    report_before: dict[str, Any] | None
    findings: Sequence[Finding]
    activate: bool
    #: Older versions' numbers and weights without the classes that this job deletes, made one at a time.
    rewritten: Iterable[tuple[int, Sequence[WeightsFile]]] = ()


def register(registry: Registry, claim: Claim, plan: Plan, draft: Draft, *, dry_run: bool) -> None:
    with ExitStack() as provisional:
        if not dry_run:
            weights = _put(registry, provisional, draft.weights)
            rewritten = {number: _put(registry, provisional, each) for number, each in draft.rewritten}
        with registry.database.write() as session:
            project, job = _hold(session, claim, draft.parent)
            if not dry_run:
                garbage.keep(session, *(each.blob_key for each in (weights, *rewritten.values()) if each))
                _replace_weights(session, project, rewritten)
                version = _add_version(session, project, job, draft, weights)
                job.version = version.number
                if plan.has_edits:
                    edits.apply_edits(session, project, plan, draft.training_set)
                if draft.activate:
                    versions.activate(session, project, version)
            job.activated = draft.activate
            job.report = draft.measurements[0].figures
            job.details = {**(job.details or {}), "report_before": draft.report_before}
            _finish(session, job, draft.findings)


def finish_without_version(
    registry: Registry,
    claim: Claim,
    parent: int | None,
    backbone: str,
    region: Region | None,
    findings: Sequence[Finding],
) -> None:
    """For a job with nothing to learn. A project without versions takes its backbone and region."""
    with registry.database.write() as session:
        project, job = _hold(session, claim, parent)
        if parent is None and not job.dry_run:
            project.backbone, project.region = backbone, region
        _finish(session, job, findings)


def _hold(session: Session, claim: Claim, parent: int | None) -> tuple[Project, Job]:
    project = projects.get(session, claim.project_id, lock=True)
    job = jobs.hold(session, claim)
    if project.active_version != parent:
        raise ParentMovedError
    return project, job


def _finish(session: Session, job: Job, findings: Sequence[Finding]) -> None:
    job.findings = [*job.findings, *(finding.model_dump() for finding in findings)]
    jobs.finish(session, job)


def _put(registry: Registry, provisional: ExitStack, chain: Sequence[WeightsFile]) -> _Stored | None:
    if not chain:
        return None
    *earlier, own = chain
    provisional.enter_context(garbage.provisional(registry, own.blob_key))
    registry.blobs.put(own.blob_key, own.data)
    bases = [
        WeightsBase(position=position, blob_key=each.blob_key, checksum=each.checksum)
        for position, each in enumerate(earlier)
    ]
    return _Stored(own.blob_key, own.checksum, len(own.data), bases)


def _attach(version: Version, weights: _Stored | None) -> None:
    version.blob_key, version.checksum, version.size, version.weights_bases = weights or (None, None, 0, [])


def _replace_weights(session: Session, project: Project, rewritten: dict[int, _Stored | None]) -> None:
    if not rewritten:
        return
    replaced = [each for each in versions.listed(session, project.id) if each.number in rewritten]
    pruned_meanwhile = [each for each in replaced if each.blob_key is None]
    versions.drop_weights(session, project, replaced)
    for version in replaced:
        _attach(version, rewritten[version.number])
    session.flush()
    versions.drop_weights(session, project, pruned_meanwhile)


def _add_version(
    session: Session, project: Project, job: Job, draft: Draft, weights: _Stored | None
) -> Version:
    number = (session.scalar(select(func.max(Version.number)).filter_by(project_id=project.id)) or 0) + 1
    version = Version(
        project_id=project.id,
        number=number,
        parent=draft.parent,
        base=draft.base or number,
        job_id=job.id,
        classes=len(draft.training_set.class_ids),
        manifest=draft.manifest,
        training_set=draft.training_set.to_bytes(),
        shot_counts=pack_shot_counts(draft.training_set.shot_counts),
    )
    _attach(version, weights)
    session.add(version)
    session.flush()
    session.add(GraphSnapshot(project_id=project.id, version=number, arrays=pack(**draft.graph)))
    session.add_all(
        Evaluation(
            project_id=project.id,
            version=number,
            kind=measurement.kind,
            preferred=rank == 0,
            figures=measurement.figures,
            image_results=measurement.image_results.to_bytes(),
        )
        for rank, measurement in enumerate(draft.measurements)
    )
    for chunk in in_chunks(draft.new_class_ids):
        session.execute(update(Class).where(Class.id.in_(chunk)).values(ever_learned=True))
    return version
