"""The accuracy history: each version as it was measured, and what predict gives today."""

from contextlib import suppress
from typing import Any

from sqlalchemy.orm import Session

from gmie_core.vision.errors import BackboneError
from gmie_service.accuracy import ancestry
from gmie_service.accuracy.figures import served_figures
from gmie_service.accuracy.retesting import retest
from gmie_service.errors import ServiceError
from gmie_service.inference.models import Models
from gmie_service.registry import Registry, history, images, projects, serving, versions
from gmie_service.registry.tables import Project

Row = dict[str, Any]


def read_history(
    registry: Registry, models: Models, project_id: str, kind: str | None, after: int, limit: int | None
) -> tuple[list[Row], Row]:
    """The rows of the versions after the number `after`, and the summary."""
    with registry.database.read() as session:
        project = projects.get(session, project_id)
        if project.active_version is None:
            return [], {"evaluation": kind, "average": None, "retention": None}
        rows, last_edit = (
            history.rows(session, project, kind, after, limit),
            history.last_edit(session, project),
        )
        for row in rows:
            row["outdated"] = row["version"] < last_edit
        stale = {
            row["version"]: row for row in rows if row.get("strictness") not in (None, project.strictness)
        }
        for number, results in history.each_result(session, project, list(stale), kind):
            stale[number] |= served_figures(results, project.strictness)
        summary = ancestry.summary(history.figures(session, project, project.active_version, kind))
        active = next((row for row in rows if row["active"]), None)
        if active is None:
            return rows, summary
        if active["version"] == history.newest(session, project) and "strictness" in active:
            active["served_classes"] = active["classes"]
            return rows, summary
        active |= _changes_since(session, project, active)
    if active["evaluation"] == "holdout":
        with suppress(ServiceError, BackboneError):  # a version that cannot answer keeps its figures
            results = retest(registry, project, models.get(project, None))
            active |= served_figures(results, project.strictness)
    return rows, summary


def _changes_since(session: Session, project: Project, row: Row) -> Row:
    version = versions.get(session, project, row["version"])
    now = serving.read(session, project, version)
    negatives = versions.training_set(session, project.id, version.number).negatives
    results = history.results(session, project, version.number, row["evaluation"])
    role = "test" if row["evaluation"] == "holdout" else "shot"
    stored = images.with_role(session, project.id, role)
    moved = [stored.get(image) for image in results.images.tolist()] != results.actual.tolist()
    return {
        "served_classes": len(now.class_ids),
        "outdated": moved or bool(now.deleted) or len(now.negatives) < len(negatives),
    }
