"""Projects."""

import re
from collections.abc import Mapping

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from gmie_core.vision.views import Region
from gmie_service.errors import ConflictError, NotFoundError
from gmie_service.registry import garbage
from gmie_service.registry.blobs import project_folder
from gmie_service.registry.ids import new_token, random_start
from gmie_service.registry.tables import Project

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"
DEFAULT_NAME = "default"


def create(
    session: Session,
    name: str,
    backbone: str,
    strictness: float = 0.5,
    max_accuracy_loss: float | None = None,
    region: Region | None = None,
    capture: str = "off",
) -> Project:
    project = Project(
        id=new_token(),
        name=name,
        backbone=backbone,
        strictness=strictness,
        max_accuracy_loss=max_accuracy_loss,
        region=region,
        capture=capture,
        last_id=random_start(),
    )
    session.add(project)
    try:
        session.flush()
    except IntegrityError as error:
        raise ConflictError(
            f"There is already a project called '{name}'. Choose another name.", code="name_taken"
        ) from error
    return project


def named(session: Session, name: str) -> Project:
    valid = re.fullmatch(NAME_PATTERN, name)
    project = session.scalar(select(Project).filter_by(name=name)) if valid else None
    if project is None:
        raise NotFoundError(f"There is no project called {name!r}.")
    return project


def get(session: Session, project_id: str, *, lock: bool = False) -> Project:
    project = session.get(Project, project_id, with_for_update={"key_share": True} if lock else None)
    if project is None:
        raise NotFoundError("The project has been deleted.")
    return project


def listed(
    session: Session, *, only: str | None = None, after: str = "", limit: int | None = None
) -> list[Project]:
    query = select(Project).where(Project.name > after).order_by(Project.name).limit(limit)
    return list(session.scalars(query if only is None else query.filter_by(name=only)))


def backbones_in_use(session: Session) -> list[str]:
    """Those of the projects that have been taught, and that of the default project."""
    in_use = Project.active_version.is_not(None) | (Project.name == DEFAULT_NAME)
    return list(session.scalars(select(Project.backbone).where(in_use).distinct()))


def change(session: Session, project_id: str, settings: Mapping[str, object]) -> Project:
    project = get(session, project_id, lock=True)
    for name, value in settings.items():
        setattr(project, name, value)
    return project


def erase(session: Session, project_id: str) -> None:
    get(session, project_id, lock=True)
    session.execute(delete(Project).filter_by(id=project_id))
    garbage.discard(session, [project_folder(project_id)])
