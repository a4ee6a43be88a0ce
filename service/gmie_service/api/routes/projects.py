"""Projects. Each is one classifier: a backbone, classes and versions."""

from contextlib import suppress

from gmie_core.vision.backbones import BackboneError, resolve_backbone
from gmie_service.api.guard import TheCaller, guarded_router, needs
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.common import Page
from gmie_service.api.schemas.projects import NewProject, Project, ProjectChange
from gmie_service.api.state import TheProject, TheService
from gmie_service.errors import InvalidError, OutageError
from gmie_service.registry import garbage, projects

router = guarded_router("/v1/projects", "projects")


@router.post("", status_code=201, openapi_extra=needs("admin", all_projects=True))
def create_project(service: TheService, new: NewProject) -> Project:
    try:
        backbone = resolve_backbone(new.backbone or service.settings.backbone)
    except BackboneError as error:
        raise InvalidError(str(error)) from error
    with service.database.write() as session:
        return Project.model_validate(
            projects.create(session, new.name, backbone, new.strictness, new.max_accuracy_loss)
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
        project = projects.get(session, project.id, lock=True)
        for name, value in change.model_dump(exclude_unset=True).items():
            setattr(project, name, value)
    return Project.model_validate(project)


@router.delete("/{project}", status_code=204, openapi_extra=needs("admin", all_projects=True))
def delete_project(service: TheService, project: TheProject) -> None:
    """Erase it for good, with its images, versions, jobs and keys."""
    with service.database.write() as session:
        projects.erase(session, project.id)
    with suppress(OutageError):  # then the sweeper does it
        garbage.collect(service.registry)
