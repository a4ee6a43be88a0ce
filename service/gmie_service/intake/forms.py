"""Images that come as the files of a form."""

from collections.abc import Mapping, Sequence

from starlette.datastructures import UploadFile

from gmie_core.vision.decoding import ImageError
from gmie_service.errors import InvalidError
from gmie_service.intake.staging import Stage, clean_filename, refusal, too_many_bytes
from gmie_service.registry.plans import Finding
from gmie_service.registry.teaching import Example, Upload
from gmie_service.settings import Settings


def read_file(file: UploadFile, settings: Settings) -> bytes:
    if file.size is not None and file.size > settings.max_image_bytes:
        raise too_many_bytes(file.size, settings.max_image_bytes)
    return file.file.read()


def stage_form(
    stage: Stage,
    settings: Settings,
    name: str | None,
    by_role: Mapping[str, Sequence[UploadFile]],
    leave_out_bad: bool = False,
) -> Upload:
    """A file that cannot be used refuses the request. With `leave_out_bad` it is named, if others remain."""
    # A browser sends a file with no name and no content for a field that was left empty.
    sent = [(role, file) for role, files in by_role.items() for file in files if file.filename or file.size]
    if not sent:
        raise InvalidError("The request holds no image. Send files in the multipart field `images`.")
    examples: list[Example] = []
    findings: list[Finding] = []
    for index, (role, file) in enumerate(sent):
        filename = clean_filename(file.filename)
        try:
            stored = stage.add(filename, read_file(file, settings))
            examples.append(Example(stored, role, name, file_index=index))
        except ImageError as error:
            if not leave_out_bad or len(findings) == len(sent) - 1:
                raise refusal(filename, error, index) from error
            message = f"Skipped '{filename}': {error}."
            findings.append(Finding(kind="skipped", message=message, filename=filename, file_index=index))
    stage.flush()
    return Upload(stage.folder, examples, findings)
