"""The accuracy that each version had when it was made."""

from statistics import fmean
from typing import Any

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from gmie_service.registry.tables import Evaluation, Project, Version


def _of_kind(kind: str | None) -> ColumnElement[bool]:
    return Evaluation.preferred.is_(True) if kind is None else Evaluation.kind == kind


def _evaluated(project: Project, kind: str | None) -> Select[Version, dict[str, Any]]:
    query = select(Version, Evaluation.figures).join(Evaluation).where(Version.project_id == project.id)
    return query.where(_of_kind(kind)).order_by(Version.number)


def rows(
    session: Session, project: Project, kind: str | None, after: int, limit: int | None
) -> list[dict[str, Any]]:
    return [
        {
            "version": version.number,
            "parent": version.parent,
            "active": version.number == project.active_version,
            "pruned": version.pruned,
            "created_at": version.created_at,
            **figures,
        }
        for version, figures in session.execute(
            _evaluated(project, kind).where(Version.number > after).limit(limit)
        )
    ]


def summary(session: Session, project: Project, kind: str | None) -> dict[str, Any]:
    """The paper's Avg and KR along the active version's ancestry; by default of that version's kind."""
    number = project.active_version
    if kind is None and number is not None:
        kind = evaluation(session, project, number, None).kind
    by_number = {row["version"]: row for row in rows(session, project, kind, 0, None)}
    newest_first = []
    while number is not None:
        newest_first.append(by_number[number]["accuracy"])
        number = by_number[number]["parent"]
    measured = [accuracy for accuracy in newest_first if accuracy is not None]
    comparable = measured and newest_first[0] is not None and measured[-1] > 0
    return {
        "evaluation": kind,
        "average": fmean(measured) if measured else None,
        "retention": measured[0] / measured[-1] if comparable else None,
    }


def evaluation(session: Session, project: Project, number: int, kind: str | None) -> Evaluation:
    return session.scalars(
        select(Evaluation).filter_by(project_id=project.id, version=number).where(_of_kind(kind))
    ).one()
