"""Classifying."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import TypeAdapter, ValidationError

from gmie_core.vision.views import Region
from gmie_service.api.guard import PROJECT, TheCaller, guarded_router, needs
from gmie_service.api.predict_body import BODY, read_files
from gmie_service.api.schemas.common import MAX_VERSION
from gmie_service.api.schemas.predictions import Predictions
from gmie_service.api.schemas.projects import RegionEdges
from gmie_service.api.state import TheProject, TheService
from gmie_service.errors import InvalidError
from gmie_service.inference.predictor import Options

MAX_REGIONS = 100
_REGION: TypeAdapter[Region] = TypeAdapter(RegionEdges)  # type: ignore[arg-type]

Regions = Annotated[
    list[str] | None,
    Query(
        max_length=MAX_REGIONS,
        description="`left,top,right,bottom` as fractions of the upright image, in place of the project's "
        "region. Repeat it for one result in each region.",
    ),
]

router = guarded_router(PROJECT, "predict")


@router.post(
    "/predict", openapi_extra=needs("predict", body_limit="max_predict_bytes") | {"requestBody": BODY}
)
async def predict(
    request: Request,
    service: TheService,
    project: TheProject,
    caller: TheCaller,
    top_k: Annotated[int, Query(ge=1, le=1000)] = 5,
    version: Annotated[
        int | None, Query(ge=1, le=MAX_VERSION, description="By default the active one.")
    ] = None,
    region: Regions = None,
    explain: Annotated[bool, Query(description="Add the nearest taught photos and a heat map.")] = False,
    capture: Annotated[
        bool, Query(description="False for a trial, which is neither kept in the inbox nor counted as use.")
    ] = True,
) -> Predictions:
    """Classify the multipart files `images`, images in JSON, or one image sent as the body."""
    if explain:
        caller.require("teach")
    options = Options(top_k, [_parse_region(text) for text in region or ()], explain, capture)
    predictor = service.predictor
    model = await predictor.model(project, version)
    with predictor.budget.account() as charge:
        files = await read_files(request, charge, service.settings.max_image_bytes)
        results = await predictor.predict(project, model, files, options)
    return Predictions.model_validate({"version": model.version, "results": results})


def _parse_region(text: str) -> Region:
    try:
        return _REGION.validate_python(text.split(","))
    except ValidationError as error:
        raise InvalidError(
            f"The region {text[:100]!r} is not `left,top,right,bottom` as fractions from 0 to 1, with left "
            "less than right and top less than bottom, such as 0.25,0.1,0.75,0.9."
        ) from error
