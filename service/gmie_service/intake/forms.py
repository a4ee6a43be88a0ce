"""Images that come as the files of a form."""

from collections.abc import Mapping, Sequence

from starlette.datastructures import UploadFile

from gmie_core.vision.decoding import ImageError
from gmie_service.errors import InvalidError
from gmie_service.intake.staging import Stage, clean_filename, refusal, too_many_bytes
from gmie_service.registry.teaching import Example, Upload
from gmie_service.settings import Settings


def read_file(file: UploadFile, settings: Settings) -> bytes:
    if file.size is not None and file.size > settings.max_image_bytes:
        raise too_many_bytes(file.size, settings.max_image_bytes)
    return file.file.read()


def stage_form(
    stage: Stage, settings: Settings, name: str | None, by_role: Mapping[str, Sequence[UploadFile]]
) -> Upload:
    examples = []
    for role, files in by_role.items():
        for file in files:
            if not file.filename and not file.size:
                continue  # what a browser sends for a file field that was left empty
            filename = clean_filename(file.filename)
            try:
                examples.append(Example(stage.add(filename, read_file(file, settings)), role, name))
            except ImageError as error:
                raise refusal(filename, error) from error
    if not examples:
        raise InvalidError("The request holds no image. Send files in the multipart field `images`.")
    stage.flush()
    return Upload(stage.folder, examples)
