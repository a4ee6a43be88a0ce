"""Reading, activating and pruning versions."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session, load_only, selectinload, undefer

from gmie_service.errors import ConflictError, GoneError, NotFoundError
from gmie_service.registry import counts, events, garbage
from gmie_service.registry.array_codec import unpack
from gmie_service.registry.tables import Class, GraphSnapshot, Job, Project, Version, WeightsBase
from gmie_service.registry.training_set import TrainingSet, unpack_shot_counts

#: Of the manifest, and of the arrays that are packed into a version's rows.
FORMAT = 2
WITH_BASES = selectinload(Version.weights_bases)


def get(session: Session, project: Project, number: int) -> Version:
    version = session.get(Version, (project.id, number), options=[undefer("*"), WITH_BASES])
    if version is None:
        raise NotFoundError(f"Project '{project.name}' has no version {number}.", code="no_such_version")
    return version


def get_unpruned(session: Session, project: Project, number: int) -> Version:
    """A version that can answer: it has weights, and a class that has not been deleted."""
    version = get(session, project, number)
    living = select(Class.id).filter_by(project_id=project.id).where(Class.name_key.is_not(None))
    if unpack_shot_counts(version.shot_counts).keys().isdisjoint(session.scalars(living).all()):
        raise ConflictError(
            f"Version {number} of project '{project.name}' has no class left. "
            "Teach a class, or activate another version.",
            code="no_class_left",
        )
    if version.pruned:
        raise GoneError(f"The weights of version {number} were pruned. Use a newer version.")
    return version


def listed(session: Session, project_id: str) -> list[Version]:
    """Without their manifests and training sets."""
    query = select(Version).filter_by(project_id=project_id).options(WITH_BASES)
    return list(session.scalars(query.order_by(Version.number)))


def class_counts(session: Session, project_id: str, after: int, limit: int) -> dict[int, int]:
    """Version number to how many classes it has, oldest first."""
    query = (
        select(Version.number, Version.classes).filter_by(project_id=project_id).where(Version.number > after)
    )
    return dict(session.execute(query.order_by(Version.number).limit(limit)).all())


def with_jobs(session: Session, project_id: str, first: int, last: int) -> list[tuple[Version, Job]]:
    """A range of versions, with their manifests and the jobs that made them."""
    query = (
        select(Version, Job)
        .join(Job, Job.id == Version.job_id)
        .where(Version.project_id == project_id, Version.number.between(first, last))
        .options(undefer(Version.manifest), undefer(Version.shot_counts), load_only(Job.kind, Job.details))
    )
    return list(session.execute(query.order_by(Version.number)))


def training_set(session: Session, project_id: str, number: int | None) -> TrainingSet:
    """Empty before the first version."""
    data = session.scalar(select(Version.training_set).filter_by(project_id=project_id, number=number))
    return TrainingSet() if data is None else TrainingSet.from_bytes(data)


def shot_counts(session: Session, project_id: str, number: int | None) -> dict[int, int]:
    """Class id to the shots that the version learned. Much quicker than its training set."""
    data = session.scalar(select(Version.shot_counts).filter_by(project_id=project_id, number=number))
    return {} if data is None else unpack_shot_counts(data)


def holding(session: Session, project_id: str, class_ids: Collection[int]) -> list[Version]:
    """The versions whose weights hold any of these classes, oldest first."""
    query = select(Version).filter_by(project_id=project_id).where(Version.blob_key.is_not(None))
    return [
        version
        for version in session.scalars(
            query.options(undefer(Version.shot_counts), WITH_BASES).order_by(Version.number)
        )
        if not unpack_shot_counts(version.shot_counts).keys().isdisjoint(class_ids)
    ]


def graph(session: Session, version: Version) -> dict[str, np.ndarray]:
    return unpack(session.get_one(GraphSnapshot, (version.project_id, version.number)).arrays)


def activate(session: Session, project: Project, version: Version) -> None:
    """The one place where a project's active version changes. `project` is locked."""
    previous = project.active_version
    if version.number == previous:
        return
    learned = TrainingSet.from_bytes(version.training_set)
    counts.mark_learned(session, learned, learned.differences(training_set(session, project.id, previous)))
    project.active_version, project.backbone, project.region = (
        version.number,
        version.backbone,
        version.region,
    )
    events.emit(session, project.id, "version.activated", {"version": version.number, "previous": previous})


def prunable(session: Session, project: Project, keep: int) -> list[Version]:
    """The versions with weights, but for the newest `keep` and the active one."""
    stored = [version for version in listed(session, project.id) if version.blob_key is not None]
    return [
        version
        for version in stored[: max(len(stored) - keep, 0)]
        if version.number != project.active_version
    ]


def freed_bytes(session: Session, project: Project, pruned: Collection[Version]) -> int:
    """What pruning them frees: the blobs that no other version builds on."""
    numbers = {version.number for version in pruned}
    bases = session.execute(
        select(WeightsBase.version, WeightsBase.blob_key).filter_by(project_id=project.id)
    )
    needed = {key for number, key in bases if number not in numbers}
    return sum(version.size for version in pruned if version.blob_key not in needed)


def prune(session: Session, project: Project, pruned: list[Version]) -> None:
    """`project` is locked."""
    drop_weights(session, project, pruned)
    project.revision += 1


def drop_weights(session: Session, project: Project, dropped: Collection[Version]) -> None:
    """Their blobs are removed, but for those that another version's weights build on."""
    keys = {version.blob_key for version in dropped}
    keys |= {base.blob_key for version in dropped for base in version.weights_bases}
    for version in dropped:
        version.blob_key, version.weights_bases = None, []
    for table in (Version, WeightsBase):
        keys -= set(session.scalars(select(table.blob_key).filter_by(project_id=project.id)))
    garbage.discard(session, [key for key in keys if key])
