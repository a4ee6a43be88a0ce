"""Reading, activating and pruning versions."""

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from gmie_service.errors import GoneError, NotFoundError
from gmie_service.registry import garbage
from gmie_service.registry.array_codec import unpack
from gmie_service.registry.tables import GraphSnapshot, Project, Version
from gmie_service.registry.training_set import TrainingSet

#: Of the manifest, and of the arrays that are packed into a version's rows.
FORMAT = 1


def get(session: Session, project: Project, number: int) -> Version:
    version = session.get(
        Version, (project.id, number), options=[undefer(Version.manifest), undefer(Version.ledger)]
    )
    if version is None:
        raise NotFoundError(f"Project '{project.name}' has no version {number}.")
    return version


def get_unpruned(session: Session, project: Project, number: int) -> Version:
    version = get(session, project, number)
    if version.pruned:
        raise GoneError(f"The weights of version {number} were pruned. Use a newer version.")
    return version


def listed(session: Session, project_id: str, after: int = 0, limit: int | None = None) -> list[Version]:
    query = select(Version).filter_by(project_id=project_id).where(Version.number > after)
    return list(session.scalars(query.order_by(Version.number).limit(limit)))


def ledger(session: Session, project_id: str, number: int | None) -> TrainingSet:
    """Empty before the first version."""
    data = session.scalar(select(Version.ledger).filter_by(project_id=project_id, number=number))
    return TrainingSet() if data is None else TrainingSet.from_bytes(data)


def graph(session: Session, version: Version) -> dict[str, np.ndarray]:
    return unpack(session.get_one(GraphSnapshot, (version.project_id, version.number)).arrays)


def activate(session: Session, project: Project, number: int) -> None:
    """`project` is locked."""
    project.active_version = get_unpruned(session, project, number).number


def prunable(session: Session, project: Project, keep: int) -> list[Version]:
    """The versions with weights, but for the newest `keep` and the active one."""
    stored = [version for version in listed(session, project.id) if version.blob_key is not None]
    return [
        version
        for version in stored[: max(len(stored) - keep, 0)]
        if version.number != project.active_version
    ]


def prune(session: Session, project: Project, pruned: list[Version]) -> None:
    """`project` is locked."""
    garbage.discard(session, [str(version.blob_key) for version in pruned])
    for version in pruned:
        version.blob_key = None
    project.revision += 1
