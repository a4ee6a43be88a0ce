"""Which images a version got wrong, what it took them for, and which images seem misfiled."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sqlalchemy.orm import Session

from gmie_service.registry import classes, history, versions
from gmie_service.registry.image_results import NO_CLASS, ImageResults
from gmie_service.registry.tables import Project

MAX_DENSE_CLASSES = 1000


def _counted(session: Session, project: Project, number: int, kind: str | None) -> ImageResults:
    results = history.results(session, project, number, kind)
    return results[results.counted]


def confusion(session: Session, project: Project, number: int, kind: str | None) -> dict[str, Any]:
    ids = sorted(versions.shot_counts(session, project.id, versions.get(session, project, number).number))
    results, labels = _counted(session, project, number, kind), classes.labels(session, project.id)
    counts = Counter(zip(results.actual.tolist(), results.predicted.tolist(), strict=True))
    sent, given = Counter(results.actual.tolist()), Counter(results.predicted.tolist())
    unknown = Counter(results.actual[results.unknown(project.strictness)].tolist())
    index = {class_id: position for position, class_id in enumerate(ids)}
    dense = len(ids) <= MAX_DENSE_CLASSES
    return {
        "version": number,
        "evaluation": history.figures(session, project, number, kind)["evaluation"],
        "classes": [
            {
                "class_id": each,
                "name": labels[each].name,
                "deleted": labels[each].deleted,
                "images": sent[each],
                "recall": counts[each, each] / sent[each] if sent[each] else None,
                "precision": counts[each, each] / given[each] if given[each] else None,
                "unknown": unknown[each],
            }
            for each in ids
        ],
        "matrix": [[counts.get((row, column), 0) for column in ids] for row in ids] if dense else None,
        "cells": [
            {"actual": index[actual], "predicted": index[predicted], "count": count}
            for (actual, predicted), count in sorted(counts.items())
        ],
    }


def mistakes(
    session: Session,
    project: Project,
    number: int,
    kind: str | None,
    *,
    actual: int | None,
    predicted: int | None,
    after: int,
    limit: int,
) -> list[dict[str, Any]]:
    """By image id, from after the id `after`."""
    versions.get(session, project, number)
    results = _counted(session, project, number, kind)
    wanted = ~results.named(project.strictness) & (results.images > after)
    if actual is not None:
        wanted &= results.actual == actual
    if predicted is not None:
        wanted &= results.predicted == predicted
    wrong = results[wanted.nonzero()[0][:limit]]
    stored = history.stored_images(session, wrong.images.tolist())
    columns = wrong.images, wrong.actual, wrong.predicted, wrong.unknown(project.strictness)
    return [
        {
            "image_id": image,
            "class_id": class_id,
            "predicted_class_id": top,
            "unknown": unknown,
            "filename": stored[image].filename if image in stored else None,
            "role": stored[image].role if image in stored else None,
        }
        for image, class_id, top, unknown in zip(*(column.tolist() for column in columns), strict=True)
    ]


def suspects(
    session: Session, project: Project, *, class_id: int | None, after: int, limit: int
) -> list[dict[str, Any]]:
    """By the active version, worst first, from after the `rank` given."""
    ranked = ({"rank": rank, **each} for rank, each in enumerate(_suspects(session, project, class_id), 1))
    return list(islice(ranked, after, min(after + limit, 2**63 - 1)))


def _suspects(session: Session, project: Project, class_id: int | None) -> Iterator[dict[str, Any]]:
    """Those that are still where they were found."""
    if project.active_version is None:
        return
    results = ImageResults.joined(
        *(history.results(session, project, project.active_version, kind) for kind in history.KINDS)
    )
    found = results[(results.suspicion > 0) & (class_id is None or results.actual == class_id)]
    found = found[(-found.suspicion).argsort(kind="stable")]
    stored, labels = (
        history.stored_images(session, found.images.tolist()),
        classes.labels(session, project.id),
    )
    columns = found.images, found.actual, found.suggested, found.suspicion
    for image, actual, suggested, score in zip(*(column.tolist() for column in columns), strict=True):
        if image in stored and stored[image].class_id == actual:
            known = suggested != NO_CLASS and not labels[suggested].deleted
            yield {
                "image_id": image,
                "class_id": actual,
                "role": stored[image].role,
                "filename": stored[image].filename,
                "suggested_class_id": suggested if known else None,
                "suggested_label": labels[suggested].name if known else None,
                "score": score,
            }
