"""Removes what old jobs still say of images that are deleted."""

from bisect import bisect
from collections.abc import Mapping
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from gmie_service.registry import images
from gmie_service.registry.tables import Job

MAX_FILENAME_LENGTH = 255


def forget_file_names(session: Session, project_id: str, erased: Mapping[int, str]) -> None:
    """`erased` is image id to file name."""
    if not erased:
        return
    names = set(erased.values())
    jobs = session.execute(select(Job.id, Job.findings, Job.error).filter_by(project_id=project_id)).all()
    kept = images.files(session, {finding["image_id"] for job in jobs for finding in job.findings} - {None})

    def cleaned(finding: dict[str, Any]) -> dict[str, Any]:
        image_id, filename = finding["image_id"], finding.get("filename")
        going = _quoted(finding["message"]) & names
        if image_id in kept:
            going -= {kept[image_id].filename}  # names repeat, and this one's image stays
        elif image_id in erased:
            going |= {filename} if filename else set()  # a duplicate was sent under a name of its own
            finding = finding | {"image_id": None}
        if filename in going:
            finding = finding | {"filename": None}
        return finding | {"message": _without(going, finding["message"])}

    for job_id, findings, error in jobs:
        left = list(map(cleaned, findings)), error and _without(_quoted(error) & names, error)
        if left != (findings, error):
            session.execute(update(Job).filter_by(id=job_id).values(findings=left[0], error=left[1]))


def _quoted(text: str) -> set[str]:
    """A name can hold quotes itself, so this is whatever stands between any two."""
    quotes = [index for index, character in enumerate(text) if character == "'"]
    return {
        text[start + 1 : end]
        for position, start in enumerate(quotes)
        for end in quotes[position + 1 : bisect(quotes, start + MAX_FILENAME_LENGTH + 1)]
    }


def _without(names: set[str], text: str) -> str:
    for name in sorted(names, key=len, reverse=True):
        text = text.replace(f"'{name}'", "a deleted photo")
    return text
