"""A project's images as one archive."""

from fastapi import Response
from fastapi.responses import StreamingResponse

from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.schemas.common import binary_reply
from gmie_service.api.state import TheProject, TheService
from gmie_service.intake.export import zip_dataset
from gmie_service.registry import dataset

router = guarded_router(PROJECT, "dataset")


@router.get("/dataset", openapi_extra=needs("teach"), **binary_reply("application/zip"))
def get_dataset(service: TheService, project: TheProject) -> Response:
    """Every stored image as it was sent, with its class and role. The ZIP teaches a new project as it is."""
    with service.database.read() as session:
        stored = dataset.load(session, project.id)
    headers = {
        "Content-Disposition": f'attachment; filename="{project.name}.zip"',
        "Cache-Control": "no-store",
    }
    return StreamingResponse(zip_dataset(stored, service.registry.blobs), 200, headers, "application/zip")
