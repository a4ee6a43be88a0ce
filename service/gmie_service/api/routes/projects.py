"""Projects. Each is one classifier: a backbone, classes and versions."""

import threading
from contextlib import suppress

from fastapi import Response
from fastapi.concurrency import run_in_threadpool

from gmie_core.vision.backbones import PRESETS, resolve_backbone
from gmie_core.vision.errors import BackboneError
from gmie_core.vision.views import Region
from gmie_service.api.guard import TheCaller, guarded_router, needs
from gmie_service.api.job_requests import MAKES_JOB, TheJobRequest
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.common import Page
from gmie_service.api.schemas.projects import BackboneChange, NewProject, Project, ProjectChange, RegionChange
from gmie_service.api.state import TheProject, TheService
from gmie_service.errors import InvalidError, OutageError
from gmie_service.registry import garbage, projects, relearning

#: How long a delete waits for the files to go. Those of a large project take minutes, and go after the reply.
ERASING_SECONDS = 10

router = guarded_router("/v1/projects", "projects")


def _lasting_name(backbone: str) -> str:
    try:
        return resolve_backbone(backbone)
    except BackboneError as error:
        raise InvalidError(str(error), code="no_such_backbone") from error


@router.post("", status_code=201, openapi_extra=needs("admin", all_projects=True))
def create_project(service: TheService, new: NewProject) -> Project:
    backbone = _lasting_name(new.backbone or service.settings.backbone)
    with service.database.write() as session:
        region = None if new.region is None else Region(*new.region)
        return Project.model_validate(
            projects.create(
                session, new.name, backbone, new.strictness, new.max_accuracy_loss, region, new.capture
            )
        )


@router.get("", openapi_extra=needs("predict"))
def list_projects(service: TheService, caller: TheCaller, paging: ThePaging) -> Page[Project]:
    """Those that the caller's key opens, by name."""
    with service.database.read() as session:
        fetched = projects.listed(session, only=caller.project, after=paging.cursor, limit=paging.fetch)
    return Page[Project].of(*paging.cut(fetched, lambda project: project.name))


@router.get("/{project}", openapi_extra=needs("predict"))
def get_project(project: TheProject) -> Project:
    return Project.model_validate(project)


@router.patch("/{project}", openapi_extra=needs("admin"))
def change_project(service: TheService, project: TheProject, change: ProjectChange) -> Project:
    """A new strictness applies to every version at once."""
    with service.database.write() as session:
        return Project.model_validate(
            projects.change(session, project.id, change.model_dump(exclude_unset=True))
        )


@router.post("/{project}/backbone", openapi_extra=needs("admin"), **MAKES_JOB)
async def change_backbone(
    service: TheService, caller: TheCaller, job_request: TheJobRequest, change: BackboneChange
) -> Response:
    """Learn the active version's images on another backbone. A dry run compares the two."""
    if change.backbone not in PRESETS:  # any other name makes the server read a folder or download
        caller.require_project(None)
    backbone = await run_in_threadpool(_lasting_name, change.backbone)
    job = await run_in_threadpool(
        relearning.change_backbone, service.database, job_request.submission, backbone
    )
    return await job_request.reply(job)


@router.post("/{project}/region", openapi_extra=needs("admin"), **MAKES_JOB)
async def change_region(service: TheService, job_request: TheJobRequest, change: RegionChange) -> Response:
    """Learn the active version's images again, seeing only a part of each. The originals stay whole."""
    region = None if change.region is None else Region(*change.region)
    job = await run_in_threadpool(relearning.change_region, service.database, job_request.submission, region)
    return await job_request.reply(job)


@router.delete("/{project}", status_code=204, openapi_extra=needs("admin", all_projects=True))
def delete_project(service: TheService, project: TheProject) -> None:
    """Erase it for good, with its images, versions, jobs and keys."""
    with service.database.write() as session:
        projects.erase(session, project.id)

    def erase_files() -> None:
        with suppress(OutageError):  # then the sweeper does it
            garbage.collect(service.registry)

    erasing = threading.Thread(target=erase_files, name="gmie-erase", daemon=True)
    erasing.start()
    erasing.join(ERASING_SECONDS)
