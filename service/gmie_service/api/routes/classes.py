"""Listing and editing classes."""

from fastapi import Response
from fastapi.concurrency import run_in_threadpool

from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.job_requests import MAKES_JOB, TheJobRequest
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.classes import Class, ClassChange, Merge
from gmie_service.api.schemas.common import Page
from gmie_service.api.state import TheProject, TheService
from gmie_service.registry import classes, edits, projects

router = guarded_router(f"{PROJECT}/classes", "classes")


@router.get("", openapi_extra=needs("predict"))
def list_classes(service: TheService, project: TheProject, paging: ThePaging) -> Page[Class]:
    """Oldest first."""
    with service.database.read() as session:
        project = projects.get(session, project.id)
        found, cursor = paging.cut(
            classes.listed(session, project, paging.number, paging.fetch), lambda each: each.id
        )
        return Page[Class].of(classes.summarise(session, project, found), cursor)


@router.get("/{class_id}", openapi_extra=needs("predict"))
def get_class(service: TheService, project: TheProject, class_id: str) -> Class:
    with service.database.read() as session:
        project = projects.get(session, project.id)
        return Class.model_validate(
            classes.summarise(session, project, [classes.get(session, project, class_id)])[0]
        )


@router.patch("/{class_id}", openapi_extra=needs("teach"))
def change_class(service: TheService, project: TheProject, class_id: str, change: ClassChange) -> Class:
    """Every version answers with the new name and details at once. The next version learns from them."""
    with service.database.write() as session:
        project = projects.get(session, project.id, lock=True)
        classes.change(session, project, class_id, change.model_dump(exclude_unset=True))
    return get_class(service, project, class_id)


@router.delete("/{class_id}", openapi_extra=needs("teach"), **MAKES_JOB)
async def delete_class(service: TheService, job_request: TheJobRequest, class_id: str) -> Response:
    """Erase the class and its images for good. No version answers with it again."""
    job = await run_in_threadpool(edits.delete_class, service.database, job_request.submission, class_id)
    return await job_request.reply(job)


@router.post("/{class_id}/merge", openapi_extra=needs("teach"), **MAKES_JOB)
async def merge_class(
    service: TheService, job_request: TheJobRequest, class_id: str, merge: Merge
) -> Response:
    """Give all its images to another class, and remove it."""
    job = await run_in_threadpool(
        edits.merge_classes, service.database, job_request.submission, class_id, merge.into
    )
    return await job_request.reply(job)


@router.post("/{class_id}/restore", openapi_extra=needs("teach"), **MAKES_JOB)
async def restore_class(service: TheService, job_request: TheJobRequest, class_id: str) -> Response:
    """Learn the class from all its stored shots, after a rollback, a failed job or a new description."""
    job = await run_in_threadpool(edits.restore_class, service.database, job_request.submission, class_id)
    return await job_request.reply(job)
