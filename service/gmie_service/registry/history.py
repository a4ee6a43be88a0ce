"""The figures that each version had when it was made, and the answers behind them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from gmie_service.registry.database import in_chunks
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.tables import Evaluation, Image, Job, Project, Version

KINDS = ("holdout", "cross_validation")
#: The kinds of job that change what older versions answer, or what they were measured on.
EDITS = ("move", "merge", "delete")


def _of_kind(kind: str | None) -> ColumnElement[bool]:
    return Evaluation.preferred.is_(True) if kind is None else Evaluation.kind == kind


def rows(
    session: Session, project: Project, kind: str | None, after: int, limit: int | None
) -> list[dict[str, Any]]:
    """Oldest first. Without `kind`, each version's preferred one."""
    # In the order of the evaluations' key, where SQLite starts. By the versions' it sorts the whole history.
    query = select(Version, Evaluation.figures).join(Evaluation).where(Evaluation.project_id == project.id)
    query = query.where(_of_kind(kind), Evaluation.version > after).order_by(Evaluation.version).limit(limit)
    return [
        {
            "version": version.number,
            "parent": version.parent,
            "active": version.number == project.active_version,
            "pruned": version.pruned,
            "created_at": version.created_at,
            **figures,
        }
        for version, figures in session.execute(query)
    ]


def figures(session: Session, project: Project, number: int, kind: str | None) -> dict[str, Any]:
    query = select(Evaluation.figures).filter_by(project_id=project.id, version=number)
    return session.scalars(query.where(_of_kind(kind))).one()


def results(session: Session, project: Project, number: int, kind: str | None) -> ImageResults:
    query = select(Evaluation.image_results).filter_by(project_id=project.id, version=number)
    return ImageResults.from_bytes(session.scalars(query.where(_of_kind(kind))).one())


def each_result(
    session: Session, project: Project, numbers: Sequence[int], kind: str | None
) -> Iterator[tuple[int, ImageResults]]:
    """With its version's number. A few are held at a time."""
    query = select(Evaluation.version, Evaluation.image_results).filter_by(project_id=project.id)
    for chunk in in_chunks(numbers, 200):
        for number, data in session.execute(query.where(_of_kind(kind), Evaluation.version.in_(chunk))):
            yield number, ImageResults.from_bytes(data)


def newest(session: Session, project: Project) -> int:
    return session.scalar(select(func.max(Version.number)).filter_by(project_id=project.id)) or 0


def last_edit(session: Session, project: Project) -> int:
    """The newest version that a move, a merge or a delete has made, or 0."""
    query = select(func.max(Job.version)).filter_by(project_id=project.id).where(Job.kind.in_(EDITS))
    return session.scalar(query) or 0


def stored_images(session: Session, image_ids: Collection[int]) -> dict[int, Any]:
    """The `class_id`, `role` and `filename` of those that still exist."""
    query = select(Image.id, Image.class_id, Image.role, Image.filename)
    return {
        row.id: row
        for chunk in in_chunks(list(image_ids))
        for row in session.execute(query.where(Image.id.in_(chunk)))
    }
