"""From the files of a request to a pile of unlabelled photos in the inbox."""

from collections.abc import Sequence
from functools import partial

from starlette.datastructures import UploadFile

from gmie_service.errors import InvalidError
from gmie_service.intake.archive import stage_archive
from gmie_service.intake.forms import stage_form
from gmie_service.intake.staging import staging
from gmie_service.registry import Registry, inbox_jobs
from gmie_service.registry.submissions import Submission
from gmie_service.registry.tables import Job
from gmie_service.settings import Settings


def take_pile(
    registry: Registry,
    settings: Settings,
    submission: Submission,
    images: Sequence[UploadFile],
    archives: Sequence[UploadFile],
    encoding: str | None,
) -> Job:
    """A file that cannot be used is left out and named."""
    # A browser sends a file with no name and no content for a field that was left empty.
    images, archives = (
        [file for file in files if file.filename or file.size] for files in (images, archives)
    )
    if bool(images) + len(archives) != 1:
        raise InvalidError("Send either photos in the field `images`, or one file in the field `archive`.")
    if submission.dry_run:
        raise InvalidError(
            "Adding to the inbox changes no version, so it has no dry run. Leave out `dry_run`."
        )
    with staging(registry, submission.project_id) as stage:
        if archives:
            admit = partial(inbox_jobs.refuse_larger_pile, bound=settings.inbox_max_items)
            upload = stage_archive(stage, settings, archives[0].file, encoding, labelled=False, admit=admit)
        else:
            upload = stage_form(stage, settings, None, {"shot": images}, leave_out_bad=True)
        return inbox_jobs.add_pile(registry.database, submission, upload, settings.inbox_max_items)
