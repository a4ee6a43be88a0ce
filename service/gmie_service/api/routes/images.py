"""Listing, viewing, moving and deleting stored images."""

import io
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import quote

import anyio
from fastapi import Query, Response
from sqlalchemy.orm import Session

from gmie_core.vision.decoding import decode_image
from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.job_requests import MAKES_JOB, TheJobRequest
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.classes import Image, ImageRole, Move
from gmie_service.api.schemas.common import Page, binary_reply
from gmie_service.api.state import Service, TheProject, TheService
from gmie_service.errors import DamagedError
from gmie_service.registry import classes, edits, images, projects, tables, versions

#: An image can be erased, so no copy is left in a cache.
NO_STORE = {"Cache-Control": "no-store"}

router = guarded_router(PROJECT, "images")


def _described(session: Session, project: tables.Project, stored: Sequence[tables.Image]) -> list[Image]:
    ledger = versions.ledger(session, project.id, projects.get(session, project.id).active_version)
    return [
        Image.model_validate(vars(image) | {"learned": ledger.learned(image.id, image.class_id, image.role)})
        for image in stored
    ]


def _original(service: Service, project: tables.Project, image_id: str) -> tuple[tables.Image, bytes]:
    with service.database.read() as session:
        image = images.get(session, project, image_id)
    try:
        return image, service.registry.blobs.get(image.blob_key, image.checksum)
    except DamagedError as error:
        raise DamagedError(
            f"'{image.filename}' cannot be shown: {error}. Delete it, and send it again."
        ) from error


@router.get("/images", openapi_extra=needs("teach"))
def list_images(
    service: TheService,
    project: TheProject,
    paging: ThePaging,
    class_id: str | None = None,
    role: ImageRole | None = None,
) -> Page[Image]:
    """Oldest first."""
    with service.database.read() as session:
        owner = None if class_id is None else classes.get(session, project, class_id).id
        fetched = images.listed(session, project, owner, role, paging.number, paging.fetch)
        found, cursor = paging.cut(fetched, lambda image: image.id)
        return Page[Image].of(_described(session, project, found), cursor)


@router.get("/classes/{class_id}/images", openapi_extra=needs("teach"))
def list_class_images(
    service: TheService, project: TheProject, paging: ThePaging, class_id: str, role: ImageRole | None = None
) -> Page[Image]:
    return list_images(service, project, paging, class_id, role)


@router.get("/images/{image_id}", openapi_extra=needs("teach"))
def get_image(service: TheService, project: TheProject, image_id: str) -> Image:
    with service.database.read() as session:
        return _described(session, project, [images.get(session, project, image_id)])[0]


@router.get(
    "/images/{image_id}/content", openapi_extra=needs("teach"), **binary_reply("application/octet-stream")
)
def get_original(service: TheService, project: TheProject, image_id: str) -> Response:
    """The file as it was sent."""
    image, data = _original(service, project, image_id)
    disposition = f"attachment; filename*=UTF-8''{quote(image.filename.rpartition('/')[2], safe='')}"
    return Response(
        data, media_type="application/octet-stream", headers=NO_STORE | {"Content-Disposition": disposition}
    )


@router.get("/images/{image_id}/thumbnail", openapi_extra=needs("teach"), **binary_reply("image/jpeg"))
async def get_thumbnail(
    service: TheService, project: TheProject, image_id: str, size: Annotated[int, Query(ge=16, le=2048)] = 256
) -> Response:
    """An upright JPEG that fits in a square of `size` pixels."""

    def render() -> bytes:
        picture, jpeg = decode_image(_original(service, project, image_id)[1], size), io.BytesIO()
        picture.thumbnail((size, size))
        picture.save(jpeg, "JPEG", quality=85)
        return jpeg.getvalue()

    data = await anyio.to_thread.run_sync(render, limiter=service.thumbnail_threads)
    return Response(data, media_type="image/jpeg", headers=NO_STORE)


@router.patch("/images/{image_id}", openapi_extra=needs("teach"), **MAKES_JOB)
async def move_image(job_request: TheJobRequest, image_id: str, move: Move) -> Response:
    """Move it to another class, or between the shots, the test images and the negative examples."""
    return await job_request.mend(edits.move_image, image_id, move.class_id, move.role)


@router.delete("/images/{image_id}", openapi_extra=needs("teach"), **MAKES_JOB)
async def delete_image(job_request: TheJobRequest, image_id: str) -> Response:
    """Erase it for good, and make a version without it."""
    return await job_request.mend(edits.delete_image, image_id)
