"""Classifying. Nothing that is sent here is stored."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Annotated, BinaryIO, cast

import anyio
from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from torch import Tensor

from gmie_core.vision.decoding import ImageError
from gmie_service.api.guard import PROJECT, TheCaller, guarded_router, needs
from gmie_service.api.schemas.common import MAX_FILES, MAX_VERSION
from gmie_service.api.schemas.predictions import Candidate, Explanation, Neighbour, Prediction, Predictions
from gmie_service.api.state import Service, TheProject, TheService
from gmie_service.errors import InvalidError, TooLargeError, UnavailableError
from gmie_service.inference import answers
from gmie_service.inference.models import Model
from gmie_service.inference.queue import QueueFullError
from gmie_service.intake.staging import clean_filename, refusal, too_many_bytes
from gmie_service.settings import MB

#: Classes times `top_k`. Up to here one image's head costs less than handing it to a thread does.
MAX_INLINE_WORK = 10_000
MAX_EXPLAINED = 16
MAX_WAITING_EXPLANATIONS = 16
OVERLOADED = "The service has more images waiting than it can take. Try again shortly."

BINARY = {"type": "string", "format": "binary"}
BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {
                "type": "object",
                "required": ["images"],
                "properties": {"images": {"type": "array", "items": BINARY}},
            }
        },
        "application/octet-stream": {"schema": BINARY},
    },
}

router = guarded_router(PROJECT, "predict")


@router.post(
    "/predict", openapi_extra=needs("predict", body_limit="max_predict_bytes") | {"requestBody": BODY}
)
async def predict(
    request: Request,
    service: TheService,
    project: TheProject,
    caller: TheCaller,
    top_k: Annotated[int, Query(ge=1, le=1000)] = 5,
    version: Annotated[
        int | None, Query(ge=1, le=MAX_VERSION, description="By default the active one.")
    ] = None,
    explain: Annotated[bool, Query(description="Add the nearest taught photos and a heat map.")] = False,
) -> Predictions:
    """Classify the multipart files `images`, or one image sent as the body."""
    if explain:
        caller.require("teach")
    model = service.models.cached(project, version) or await anyio.to_thread.run_sync(
        service.models.get, project, version, limiter=service.loading_threads
    )
    async with _received(request) as uploads:
        if explain and len(uploads) > MAX_EXPLAINED:
            raise TooLargeError(f"At most {MAX_EXPLAINED} images are explained in one request.")
        with _holding(service, sum(upload.size or 0 for upload in uploads)):
            files = [await _read(upload, service.settings.max_image_bytes) for upload in uploads]
            names = [upload.filename and clean_filename(upload.filename) for upload in uploads]
            embeddings = await _embed(service, model, files)
            if isinstance(embeddings[0], ImageError) and not any(
                isinstance(each, Tensor) for each in embeddings
            ):
                raise refusal(names[0], embeddings[0])
            describe = partial(_predictions, model, names, embeddings, top_k)
            is_tiny = len(files) == 1 and len(model.class_ids) * top_k <= MAX_INLINE_WORK
            results = describe() if is_tiny else await run_in_threadpool(describe)
            if explain:
                await _explain(service, model, results, files, embeddings)
    for result in results:
        outcome = "unreadable" if result.error else "unknown" if result.unknown else "known"
        service.metrics.predictions.labels(project.name, outcome).inc()
    return Predictions(version=model.version, results=results)


@asynccontextmanager
async def _received(request: Request) -> AsyncIterator[Sequence[UploadFile]]:
    """Any body that is not multipart is an image: curl declares a raw one as a URL-encoded form."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=MAX_FILES) as form:
            parts = form.getlist("images")
            uploads = [part for part in parts if isinstance(part, UploadFile)]
            if not uploads or len(uploads) < len(parts):
                raise InvalidError(
                    "Send the images as files in the field `images`. With curl: `-F images=@FILE`."
                )
            yield uploads
    else:
        with SpooledTemporaryFile(max_size=MB) as spool:
            upload = UploadFile(cast(BinaryIO, spool), size=0)
            async for chunk in request.stream():
                await upload.write(chunk)
            await upload.seek(0)
            yield [upload]


@contextmanager
def _holding(service: Service, size: int) -> Iterator[None]:
    """All requests together hold no more bytes in memory than one may send."""
    if service.held_bytes + size > service.settings.max_predict_bytes:
        raise UnavailableError(OVERLOADED)
    service.held_bytes += size
    try:
        yield
    finally:
        service.held_bytes -= size


async def _read(upload: UploadFile, limit: int) -> bytes | ImageError:
    size = upload.size or 0
    return too_many_bytes(size, limit) if size > limit else await upload.read()


async def _embed(
    service: Service, model: Model, files: Sequence[bytes | ImageError]
) -> list[Tensor | ImageError]:
    try:
        done = iter(
            await service.queue(model.embedder).embed([file for file in files if isinstance(file, bytes)])
        )
    except QueueFullError as error:
        raise UnavailableError(OVERLOADED) from error
    return [next(done) if isinstance(file, bytes) else file for file in files]


def _predictions(
    model: Model, names: Sequence[str | None], embeddings: Sequence[Tensor | ImageError], top_k: int
) -> list[Prediction]:
    def prediction(name: str | None, embedding: Tensor | ImageError) -> Prediction:
        if isinstance(embedding, ImageError):
            return Prediction(filename=name, error=str(refusal(name, embedding)))
        answer = answers.answer(model, embedding, top_k)
        top = [
            Candidate(class_id=id_, label=model.names[id_], probability=chance) for id_, chance in answer.top
        ]
        return Prediction(
            filename=name,
            label=None if answer.unknown else top[0].label,
            unknown=answer.unknown,
            confidence=top[0].probability,
            similarity=answer.similarity,
            top=top,
        )

    return [prediction(name, embedding) for name, embedding in zip(names, embeddings, strict=True)]


async def _explain(
    service: Service,
    model: Model,
    results: Sequence[Prediction],
    files: Sequence[bytes | ImageError],
    embeddings: Sequence[Tensor | ImageError],
) -> None:
    def explanation(data: bytes, embedding: Tensor) -> Explanation:
        nearest = answers.nearest_photos(service.database, model, embedding)
        return Explanation(
            nearest=[Neighbour.model_validate(photo) for photo in nearest],
            heat_map=answers.heat_map_of(model, data, embedding),
        )

    if service.torch_threads.statistics().tasks_waiting >= MAX_WAITING_EXPLANATIONS:
        raise UnavailableError(OVERLOADED)
    for result, data, embedding in zip(results, files, embeddings, strict=True):
        if isinstance(data, bytes) and isinstance(embedding, Tensor):
            result.explanation = await anyio.to_thread.run_sync(
                explanation, data, embedding, limiter=service.torch_threads
            )
