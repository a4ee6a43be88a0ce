"""The accuracy history: each version as it was measured, and what predict gives today."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from sqlalchemy.orm import Session
from torch import Tensor

from gmie_core.method import Head
from gmie_core.vision.errors import BackboneError
from gmie_core.vision.signature import SIGNATURE_KEY, SIZE
from gmie_core.vision.views import view_key
from gmie_service import stored_embeddings
from gmie_service.accuracy import ancestry
from gmie_service.accuracy.figures import served_figures
from gmie_service.accuracy.holdout import measure_tests
from gmie_service.errors import ServiceError
from gmie_service.inference.models import Model, Models
from gmie_service.registry import history, images, projects, serving, versions
from gmie_service.registry.database import Database
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.tables import Project

Row = dict[str, Any]

#: What each loaded head answered for the test images, and the state of the project then.
_retested: WeakKeyDictionary[Head, tuple[tuple[int, int], ImageResults]] = WeakKeyDictionary()


def read_history(
    database: Database, models: Models, project_id: str, kind: str | None, after: int, limit: int | None
) -> tuple[list[Row], Row]:
    """The rows of the versions after the number `after`, and the summary."""
    with database.read() as session:
        project = projects.get(session, project_id)
        if project.active_version is None:
            return [], {"evaluation": kind, "average": None, "retention": None}
        rows, last_edit = (
            history.rows(session, project, kind, after, limit),
            history.last_edit(session, project),
        )
        for row in rows:
            row["outdated"] = row["version"] < last_edit
            if row.get("strictness", project.strictness) != project.strictness:
                results = history.results(session, project, row["version"], kind)
                row |= served_figures(results, project.strictness)
        summary = ancestry.summary(history.figures(session, project, project.active_version, kind))
        active = next((row for row in rows if row["active"]), None)
        if active is None:
            return rows, summary
        newest = history.newest(session, project)
        if active["version"] == newest and "strictness" in active:
            active["served_classes"] = active["classes"]
            return rows, summary
        active |= _changes_since(session, project, active)
    if active["evaluation"] == "holdout":
        with suppress(ServiceError, BackboneError):  # a version that cannot answer keeps its figures
            results = _retest(database, project, models.get(project, None), (project.last_id, newest))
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


def _retest(database: Database, project: Project, model: Model, stamp: tuple[int, int]) -> ImageResults:
    """On today's test images of its classes, as far as its backbone has embedded them."""
    known_stamp, results = _retested.get(model.head, (None, ImageResults.none()))
    if known_stamp != stamp:
        with database.read() as session:
            shots = versions.training_set(session, project.id, model.version).shots
            stored, answered = (
                images.with_role(session, project.id, "test"),
                set(model.head.class_ids.tolist()),
            )
            wanted = sorted(i for i, class_id in stored.items() if class_id in answered and i not in shots)
            found, embeddings = stored_embeddings.load(session, model.embedder, project.region, wanted)
            tests = {image: class_id for image in found if (class_id := stored[image])}
            compared = [*tests, *shots] if tests else []
            signatures = images.load_embeddings(session, view_key(SIGNATURE_KEY, project.region), compared)
        results = measure_tests(
            model.head, tests, embeddings, shots, partial(_signatures, signatures)
        ).results
        _retested[model.head] = stamp, results
    return results


def _signatures(cached: Mapping[int, np.ndarray], image_ids: Collection[int]) -> Tensor:
    blank = np.zeros(SIZE, np.float32)
    return torch.from_numpy(
        np.array([cached.get(image, blank) for image in image_ids], np.float32).reshape(-1, SIZE)
    )
