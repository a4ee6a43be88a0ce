"""Photos that wait for a label."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import anyio
from fastapi import Depends, File, Form, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool

from gmie_service.api.form_fields import MAY_BE_UNUSED, refuse_unknown_fields
from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.job_requests import MAKES_JOB, TheJobRequest
from gmie_service.api.paging import ThePaging
from gmie_service.api.picture_replies import ThumbnailSize, original_reply, thumbnail_reply
from gmie_service.api.schemas.common import binary_reply
from gmie_service.api.schemas.inbox import (
    Feedback,
    FeedbackReceipt,
    InboxGroups,
    InboxItem,
    InboxLabels,
    InboxPage,
    ItemIds,
)
from gmie_service.api.state import Service, TheProject, TheService
from gmie_service.errors import DamagedError, InvalidError
from gmie_service.intake.piles import take_pile
from gmie_service.registry import classes, inbox, inbox_jobs, tables
from gmie_service.registry.names import clean_name
from gmie_service.settings import MB

MANY_IDS = needs("teach", body_limit=16 * MB)

router = guarded_router(f"{PROJECT}/inbox", "inbox")


async def _arrived(service: TheService, project: TheProject, item_id: str) -> str:
    await service.review.await_arrival(project, [item_id])
    return item_id


TheItemId = Annotated[str, Depends(_arrived)]


def _described(item: tables.inbox.InboxItem, labels: Mapping[int, classes.Label]) -> InboxItem:
    top: list[dict[str, Any]] = [
        {"class_id": class_id, "label": labels[class_id].name, "probability": probability}
        for class_id, probability in item.top
    ]
    best = top[0] if top else {}
    judged = {
        "label": None if item.unknown else best.get("label"),
        "suggestion": best.get("label"),
        "class_id": best.get("class_id"),
        "confidence": best.get("probability"),
        "top": top,
    }
    return InboxItem.model_validate(vars(item) | judged)


def _original(service: Service, project: tables.Project, item_id: str) -> tuple[str, bytes]:
    with service.database.read() as session:
        item = inbox.get(session, project.id, item_id)
    try:
        return item.filename, service.registry.blobs.get(item.blob_key, item.checksum)
    except DamagedError as error:
        raise DamagedError(f"'{item.filename}' cannot be shown: {error}. Erase it from the inbox.") from error


def _position(cursor: str) -> tuple[int, str] | None:
    if not cursor:
        return None
    if match := re.fullmatch(r"([0-9]{1,9})_([0-9a-f]{32})", cursor):
        return int(match[1]), match[2]
    raise InvalidError("`cursor` is not one that this list gave. Pass a reply's `next` as it is.")


@router.post(
    "",
    openapi_extra=needs("teach", body_limit="max_archive_bytes"),
    dependencies=[Depends(refuse_unknown_fields)],
    **MAKES_JOB,
)
async def add_to_inbox(
    service: TheService,
    job_request: TheJobRequest,
    images: Annotated[list[UploadFile] | None, MAY_BE_UNUSED, File()] = None,
    archive: Annotated[
        list[UploadFile] | None, MAY_BE_UNUSED, File(description="One ZIP or tar file, in any layout.")
    ] = None,
    encoding: Annotated[
        str,
        Form(pattern=r"^[\w-]{0,20}$", description="The code page of the names, if the service asks for it."),
    ] = "",
) -> Response:
    """Add photos without labels, also to a project that knows no class. The job makes no version."""
    arguments = service.registry, service.settings, job_request.submission, images or [], archive or []
    job = await anyio.to_thread.run_sync(
        take_pile, *arguments, encoding or None, limiter=service.upload_threads
    )
    return await job_request.reply(job)


@router.get("", openapi_extra=needs("teach"))
def list_inbox(
    service: TheService,
    project: TheProject,
    paging: ThePaging,
    order: Annotated[
        inbox.Order, Query(description="`uncertain` is by rising confidence times similarity.")
    ] = "uncertain",
    only: Annotated[inbox.Only | None, Query(description="The random share, or items with feedback.")] = None,
) -> InboxPage:
    """As the active version judges them."""
    service.review.refresh(project)
    with service.database.read() as session:
        fetched = inbox.listed(
            session, project.id, order, paging.fetch, only=only, after=_position(paging.cursor)
        )
        labels, total = classes.labels(session, project.id), inbox.count(session, project.id)
    items, cursor = paging.cut(fetched, lambda item: f"{item.certainty}_{item.id}")
    return InboxPage(items=[_described(item, labels) for item in items], next=cursor, total=total)


@router.delete("", status_code=204, openapi_extra=needs("teach"))
def empty_inbox(service: TheService, project: TheProject) -> None:
    """Erase every item for good."""
    service.review.erase(project, None)


@router.get("/groups", openapi_extra=needs("teach"))
def list_inbox_groups(service: TheService, project: TheProject, paging: ThePaging) -> InboxGroups:
    """Items that look alike, the largest group first."""
    groups, ungrouped = service.review.groups(project)
    items, cursor = paging.cut(groups[paging.number :], lambda _: paging.number + paging.limit)
    return InboxGroups.model_validate({"items": items, "next": cursor, "ungrouped": ungrouped})


@router.post("/labels", openapi_extra=MANY_IDS, **MAKES_JOB)
async def label_inbox_items(
    service: TheService, project: TheProject, job_request: TheJobRequest, request: InboxLabels
) -> Response:
    """One job and one version for all labels. The items leave the inbox."""
    labels = [
        inbox_jobs.Label(item_id, each.role, None if each.role == "negative" else clean_name(each.name or ""))
        for each in request.labels
        for item_id in each.ids
    ]
    await service.review.await_arrival(project, [label.item_id for label in labels])
    return await job_request.reply(
        await run_in_threadpool(inbox_jobs.learn, service.database, job_request.submission, labels)
    )


@router.post("/erase", status_code=204, openapi_extra=MANY_IDS)
async def erase_inbox_items(service: TheService, project: TheProject, items: ItemIds) -> None:
    """Erase many items for good. Those that have left already are passed over."""
    await service.review.await_arrival(project, items.ids)
    await run_in_threadpool(service.review.erase, project, items.ids)


@router.get("/{item_id}", openapi_extra=needs("teach"))
def get_inbox_item(service: TheService, project: TheProject, item_id: TheItemId) -> InboxItem:
    service.review.refresh(project)
    with service.database.read() as session:
        return _described(inbox.get(session, project.id, item_id), classes.labels(session, project.id))


@router.get("/{item_id}/content", openapi_extra=needs("teach"), **binary_reply("application/octet-stream"))
def get_inbox_original(service: TheService, project: TheProject, item_id: TheItemId) -> Response:
    """The file as it was sent. Of a region that the request named, a JPEG of that part."""
    return original_reply(*_original(service, project, item_id))


@router.get("/{item_id}/thumbnail", openapi_extra=needs("teach"), **binary_reply("image/jpeg"))
async def get_inbox_thumbnail(
    service: TheService, project: TheProject, item_id: TheItemId, size: ThumbnailSize = 256
) -> Response:
    """The project's region of it, as an upright JPEG that fits in a square of `size` pixels."""
    return await thumbnail_reply(
        service, lambda: _original(service, project, item_id)[1], size, project.region
    )


@router.post("/{item_id}/feedback", openapi_extra=needs("predict"))
async def give_feedback(
    service: TheService, project: TheProject, item_id: TheItemId, feedback: Feedback
) -> FeedbackReceipt:
    """Say what the photo really showed. Nothing is learned until someone labels the item."""
    name = clean_name(feedback.name)
    await service.review.give_feedback(project, item_id, name)
    return FeedbackReceipt(id=item_id, feedback=name)


@router.delete("/{item_id}", status_code=204, openapi_extra=needs("teach"))
def erase_inbox_item(service: TheService, project: TheProject, item_id: TheItemId) -> None:
    """Erase it for good."""
    with service.database.read() as session:
        inbox.get(session, project.id, item_id)
    service.review.erase(project, [item_id])
