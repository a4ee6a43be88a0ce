"""For supervisors and monitoring. The two health routes need no key."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from gmie_service.api.guard import guarded_router, needs
from gmie_service.api.problems import RESPONSES
from gmie_service.api.schemas.common import Health
from gmie_service.api.state import TheService
from gmie_service.errors import UnavailableError
from gmie_service.registry import projects

open_router = APIRouter(prefix="/health", tags=["health"], responses=RESPONSES)
router = guarded_router("", "health")


@open_router.get("/live")
async def live() -> Health:
    """The process answers."""
    return Health()


@open_router.get("/ready")
def ready(service: TheService) -> Health:
    """The backbones are loaded and warm, and the database answers. The broker and the workers may be down."""
    if service.not_ready:
        raise UnavailableError(str(service.not_ready), code=service.not_ready.code)
    with service.database.read() as session:
        projects.listed(session, limit=1)
    return Health()


@router.get("/metrics", openapi_extra=needs("predict", all_projects=True), response_class=PlainTextResponse)
def metrics(service: TheService) -> Response:
    """Prometheus text."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
