"""Listing and mending classes."""

from fastapi import Response

from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.job_requests import MAKES_JOB, TheJobRequest
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.classes import Class, Merge, Rename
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
def rename_class(service: TheService, project: TheProject, class_id: str, rename: Rename) -> Class:
    """Every version answers with the new name at once."""
    with service.database.write() as session:
        project = projects.get(session, project.id, lock=True)
        classes.rename(session, project, classes.get(session, project, class_id), rename.name)
    return get_class(service, project, class_id)


@router.delete("/{class_id}", openapi_extra=needs("teach"), **MAKES_JOB)
async def delete_class(job_request: TheJobRequest, class_id: str) -> Response:
    """Erase the class and its images for good. No version answers with it again."""
    return await job_request.mend(edits.delete_class, class_id)


@router.post("/{class_id}/merge", openapi_extra=needs("teach"), **MAKES_JOB)
async def merge_class(job_request: TheJobRequest, class_id: str, merge: Merge) -> Response:
    """Give all its images to another class, and remove it."""
    return await job_request.mend(edits.merge_classes, class_id, merge.into)


@router.post("/{class_id}/restore", openapi_extra=needs("teach"), **MAKES_JOB)
async def restore_class(job_request: TheJobRequest, class_id: str) -> Response:
    """Learn the class from all its stored shots, after a rollback or a failed job."""
    return await job_request.mend(edits.restore_class, class_id)
