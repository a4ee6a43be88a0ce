"""Images that a version got wrong, and images that seem misfiled."""

from typing import Annotated

from fastapi import Query

from gmie_service.accuracy import mistakes
from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.paging import ThePaging
from gmie_service.api.routes.accuracy import Kind
from gmie_service.api.schemas.accuracy import Mistake, Suspect
from gmie_service.api.schemas.common import Page, VersionNumber
from gmie_service.api.state import TheProject, TheService
from gmie_service.registry.ids import parse_id

OfClass = Annotated[str | None, Query(description="Only images of this class.")]
TakenFor = Annotated[str | None, Query(description="Only images whose top class is this one.")]

router = guarded_router(PROJECT, "accuracy")


def _parsed(class_id: str | None) -> int | None:
    return None if class_id is None else parse_id(class_id)


@router.get("/versions/{number}/mistakes", openapi_extra=needs("teach"))
def list_mistakes(
    service: TheService,
    project: TheProject,
    number: VersionNumber,
    paging: ThePaging,
    evaluation: Kind = None,
    class_id: OfClass = None,
    predicted_class_id: TakenFor = None,
) -> Page[Mistake]:
    """The measured images that it gives another class, or calls unknown. Oldest first."""
    with service.database.read() as session:
        found = mistakes.mistakes(
            session,
            project,
            number,
            evaluation,
            actual=_parsed(class_id),
            predicted=_parsed(predicted_class_id),
            after=paging.number,
            limit=paging.fetch,
        )
    return Page[Mistake].of(*paging.cut(found, lambda mistake: mistake["image_id"]))


@router.get("/suspects", openapi_extra=needs("teach"))
def list_suspects(
    service: TheService, project: TheProject, paging: ThePaging, class_id: OfClass = None
) -> Page[Suspect]:
    """Shots and test images that the active version takes to be misfiled, worst first."""
    with service.database.read() as session:
        found = mistakes.suspects(
            session, project, class_id=_parsed(class_id), after=paging.number, limit=paging.fetch
        )
    return Page[Suspect].of(*paging.cut(found, lambda suspect: suspect["rank"]))
