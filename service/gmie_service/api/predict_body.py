"""The images in a request to predict: a form, a JSON object, or one image as it is."""

import base64
import re
from collections.abc import Callable
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError
from starlette.datastructures import UploadFile
from starlette.types import Message

from gmie_core.vision.decoding import ImageError, NotAnImageError, decode_image
from gmie_service.api.schemas.common import MAX_FILES
from gmie_service.api.schemas.predictions import EncodedImage, EncodedImages
from gmie_service.errors import InvalidError, TooLargeError
from gmie_service.inference.queue import SentFile
from gmie_service.intake.staging import CHECK_SIZE, clean_filename, too_many_bytes

_BINARY = {"type": "string", "format": "binary"}


def _images_of(item: dict[str, Any]) -> dict[str, Any]:
    properties = {"images": {"type": "array", "items": item}}
    return {"schema": {"type": "object", "required": ["images"], "properties": properties}}


#: For OpenAPI.
BODY = {
    "required": True,
    "content": {
        "multipart/form-data": _images_of(_BINARY),
        "application/json": _images_of(EncodedImage.model_json_schema()),
        "application/octet-stream": {"schema": _BINARY},
    },
}
#: Parsing takes memory for each value, and commas count the values before that. Names may hold a few.
MAX_COMMAS = 100 * MAX_FILES
JSON_SHAPE = 'Send JSON as {"images": [{"data": "BASE64", "filename": "a.jpg"}]}.'
STRIPPED = (
    "it is no whole image. With curl, write `--data-binary @FILE`, since `-d` drops some of a file's bytes"
)


async def read_files(request: Request, charge: Callable[[int], None], max_image_bytes: int) -> list[SentFile]:
    """`charge` is told of the body's bytes as they arrive."""

    async def receive() -> Message:
        message = await request.receive()
        charge(len(message.get("body", b"")))
        return message

    metered = Request(request.scope, receive)
    declared = request.headers.get("content-type", "").lower()
    if declared.startswith("multipart/form-data"):
        return await _from_form(metered, max_image_bytes)
    # The content decides, since curl declares every body as a URL-encoded form. No image starts with a brace.
    body = b"".join([chunk async for chunk in metered.stream()])
    if re.match(rb"\s*\{", body):
        return await run_in_threadpool(_from_json, body, max_image_bytes)
    if declared.startswith("application/x-www-form-urlencoded") and await _was_stripped(body):
        return [SentFile(None, NotAnImageError(STRIPPED))]
    return [SentFile(None, _within(body, max_image_bytes))]


def _within(data: bytes, limit: int) -> bytes | ImageError:
    return too_many_bytes(len(data), limit) if len(data) > limit else data


async def _from_form(request: Request, limit: int) -> list[SentFile]:
    async def read(upload: UploadFile) -> SentFile:
        size = upload.size or 0
        data = too_many_bytes(size, limit) if size > limit else await upload.read()
        await upload.close()
        return SentFile(upload.filename and clean_filename(upload.filename), data)

    async with request.form(max_files=MAX_FILES) as form:
        parts = form.getlist("images")
        uploads = [part for part in parts if isinstance(part, UploadFile)]
        if not uploads or len(uploads) < len(parts):
            raise InvalidError(
                "Send the images as files in the field `images`. With curl: `-F images=@FILE`."
            )
        return [await read(upload) for upload in uploads]


def _from_json(body: bytes, limit: int) -> list[SentFile]:
    if body.count(b",") > MAX_COMMAS:
        raise TooLargeError(f"The JSON holds more values than {MAX_FILES} images need. {JSON_SHAPE}")
    try:
        images = EncodedImages.model_validate_json(body).images
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))[:100]
        raise InvalidError(f"{f'`{place}`: ' if place else ''}{first['msg']}. {JSON_SHAPE}") from None
    if len(images) > MAX_FILES:
        raise TooLargeError(f"A request holds at most {MAX_FILES} images. Send fewer at a time.")
    return [
        SentFile(each.filename and clean_filename(each.filename), _decode(each.data, limit))
        for each in images
    ]


def _decode(text: str, limit: int) -> bytes | ImageError:
    """Base64 in either alphabet, with or without line breaks and padding."""
    if re.match(r"\s*https?://", text, re.IGNORECASE):
        return NotAnImageError("it is an address, and the service fetches none; send the file in base64")
    header = re.match(r"\s*data:[^,]{0,200};base64,", text, re.IGNORECASE)
    try:
        digits = (
            text[header.end() if header else 0 :].encode("ascii").translate(None, b" \t\r\n").rstrip(b"=")
        )
        return _within(base64.b64decode(digits + b"=" * (-len(digits) % 4), b"-_", validate=True), limit)
    except ValueError:
        return NotAnImageError("its `data` is neither base64 nor a data URL in base64")


async def _was_stripped(body: bytes) -> bool:
    """`curl -d @FILE` drops line ends. A tiny image may have none, so such a body is tried first."""
    if not body or b"\n" in body or b"\r" in body:
        return False
    try:
        await run_in_threadpool(decode_image, body, CHECK_SIZE)
    except ImageError:
        return True
    return False
