"""Listing, viewing, moving and deleting stored images."""

from fastapi import Response
from fastapi.concurrency import run_in_threadpool

from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.job_requests import MAKES_JOB, TheJobRequest
from gmie_service.api.paging import ThePaging
from gmie_service.api.picture_replies import ThumbnailSize, original_reply, thumbnail_reply
from gmie_service.api.schemas.classes import Image, ImageRole, Move, MoveImages, SomeImages
from gmie_service.api.schemas.common import Page, binary_reply
from gmie_service.api.state import Service, TheProject, TheService
from gmie_service.errors import DamagedError
from gmie_service.registry import classes, edits, images, tables

router = guarded_router(PROJECT, "images")


def _original(service: Service, project: tables.Project, image_id: str) -> tuple[str, bytes]:
    with service.database.read() as session:
        image = images.get(session, project, image_id)
    try:
        return image.filename, service.registry.blobs.get(image.blob_key, image.checksum)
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
    return Page[Image].of(*paging.cut(fetched, lambda image: image.id))


@router.get("/classes/{class_id}/images", openapi_extra=needs("teach"))
def list_class_images(
    service: TheService, project: TheProject, paging: ThePaging, class_id: str, role: ImageRole | None = None
) -> Page[Image]:
    return list_images(service, project, paging, class_id, role)


@router.get("/images/{image_id}", openapi_extra=needs("teach"))
def get_image(service: TheService, project: TheProject, image_id: str) -> Image:
    with service.database.read() as session:
        return Image.model_validate(images.get(session, project, image_id))


@router.get(
    "/images/{image_id}/content", openapi_extra=needs("teach"), **binary_reply("application/octet-stream")
)
def get_original(service: TheService, project: TheProject, image_id: str) -> Response:
    """The file as it was sent."""
    return original_reply(*_original(service, project, image_id))


@router.get("/images/{image_id}/thumbnail", openapi_extra=needs("teach"), **binary_reply("image/jpeg"))
async def get_thumbnail(
    service: TheService, project: TheProject, image_id: str, size: ThumbnailSize = 256
) -> Response:
    """An upright JPEG that fits in a square of `size` pixels."""
    return await thumbnail_reply(service, lambda: _original(service, project, image_id)[1], size)


@router.post("/images/move", openapi_extra=needs("teach"), **MAKES_JOB)
async def move_images(service: TheService, job_request: TheJobRequest, move: MoveImages) -> Response:
    """Move several as one job. One that is there already, but was rolled back, is learned again."""
    job = await run_in_threadpool(
        edits.move_images, service.database, job_request.submission, move.ids, move.class_id, move.role
    )
    return await job_request.reply(job)


@router.post("/images/delete", openapi_extra=needs("teach"), **MAKES_JOB)
async def delete_images(service: TheService, job_request: TheJobRequest, deleted: SomeImages) -> Response:
    """Erase several for good, as one job."""
    job = await run_in_threadpool(edits.delete_images, service.database, job_request.submission, deleted.ids)
    return await job_request.reply(job)


@router.patch("/images/{image_id}", openapi_extra=needs("teach"), **MAKES_JOB)
async def move_image(service: TheService, job_request: TheJobRequest, image_id: str, move: Move) -> Response:
    """Move it to another class, or between the shots, the test images and the negative examples."""
    return await move_images(service, job_request, MoveImages(ids=[image_id], **move.model_dump()))


@router.delete("/images/{image_id}", openapi_extra=needs("teach"), **MAKES_JOB)
async def delete_image(service: TheService, job_request: TheJobRequest, image_id: str) -> Response:
    """Erase it for good, and make a version without it."""
    return await delete_images(service, job_request, SomeImages(ids=[image_id]))
