"""How the model fares in daily use."""

from typing import Annotated

from fastapi import Query

from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.schemas.inbox import FieldReport
from gmie_service.api.state import TheProject, TheService
from gmie_service.registry import field

router = guarded_router(PROJECT, "field")


@router.get("/field", openapi_extra=needs("teach"))
def get_field(
    service: TheService,
    project: TheProject,
    days: Annotated[int, Query(ge=1, le=366, description="How far back, with today.")] = field.DEFAULT_DAYS,
) -> FieldReport:
    """The days with predictions, oldest first; their sum; and whether the photos have drifted."""
    service.recorder.flush(project.id)
    with service.database.read() as session:
        by_day, summary = field.report(session, project.id, field.first_of_last(days))
        drift = field.drift(session, project.id)
    return FieldReport.model_validate({"items": by_day, "next": None, "summary": summary, "drift": drift})
