"""From the files of a request to a teaching job: stage them, then queue them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import BinaryIO, Literal

from starlette.datastructures import UploadFile

from gmie_service.intake.archive import stage_archive
from gmie_service.intake.forms import stage_form
from gmie_service.intake.staging import staging
from gmie_service.registry import Registry, teaching
from gmie_service.registry.class_details import ClassDetails
from gmie_service.registry.names import clean_name
from gmie_service.registry.submissions import Submission
from gmie_service.registry.tables import Job
from gmie_service.settings import Settings


def teach_form(
    registry: Registry,
    settings: Settings,
    submission: Submission,
    by_role: Mapping[str, Sequence[UploadFile] | None],
    *,
    name: str | None = None,
    details: ClassDetails | None = None,
    class_id: str | None = None,
    must_be_new: bool = False,
) -> Job:
    """The files go to the class `name` or `class_id`. With neither, they are negative examples."""
    name = None if name is None else clean_name(name)
    details = details.cleaned() if details else ClassDetails()
    with staging(registry, submission.project_id) as stage:
        upload = stage_form(stage, settings, name, {role: files for role, files in by_role.items() if files})
        if name is not None and details != ClassDetails():
            upload = replace(upload, details={name: details})
        return teaching.teach(
            registry.database, submission, upload, class_id=class_id, must_be_new=must_be_new
        )


def teach_archive(
    registry: Registry,
    settings: Settings,
    submission: Submission,
    file: BinaryIO,
    encoding: str | None,
    classes: Literal["leaf", "top"] | None,
    role: Literal["test"] | None,
) -> Job:
    with staging(registry, submission.project_id) as stage:
        upload = stage_archive(stage, settings, file, encoding, classes, role=role)
        return teaching.teach(registry.database, submission, upload)
