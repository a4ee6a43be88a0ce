"""Removes what old jobs still say of images that are deleted."""

from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from gmie_service.registry.tables import Job

DELETED = "a deleted photo"


def forget_file_names(session: Session, project_id: str, erased: Mapping[int, str]) -> None:
    """`erased` is image id to file name."""
    if not erased:
        return
    names = set(erased.values())
    query = select(Job.id, Job.findings, Job.error).filter_by(project_id=project_id)
    for job_id, findings, error in session.execute(query).all():
        left = [_finding_without(names, each, erased) for each in findings], error and _without(names, error)
        if left != (findings, error):
            session.execute(update(Job).filter_by(id=job_id).values(findings=left[0], error=left[1]))


def _finding_without(names: set[str], finding: dict[str, Any], erased: Collection[int]) -> dict[str, Any]:
    filename = finding.get("filename")
    if finding["image_id"] in erased:
        # A duplicate was sent under a name of its own.
        message = _without(
            names if filename in names or not filename else names | {filename}, finding["message"]
        )
        return finding | {"message": message, "image_id": None, "filename": None}
    if filename in names and finding["image_id"] is not None:
        return finding  # about another image of the same name, which stays
    cleared = {"filename": None} if filename in names else {}
    return finding | cleared | {"message": _without(names, finding["message"])}


def _without(names: set[str], text: str) -> str:
    """A name can hold quotes itself, so whatever stands between any two is looked up."""
    quotes = [index for index, character in enumerate(text) if character == "'"]
    spans = {text[start + 1 : end] for start, end in combinations(quotes, 2) if end - start <= 256}
    for name in sorted(spans & names, key=len, reverse=True):
        text = text.replace(f"'{name}'", DELETED)
    return text
