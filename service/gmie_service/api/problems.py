"""Every error leaves as `application/problem+json`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gmie_core.vision.backbones import BackboneError
from gmie_core.vision.onnx_runtime import ConversionError
from gmie_service.api.schemas.common import Problem
from gmie_service.errors import OutageError, ServiceError, is_disk_full

MEDIA_TYPE = "application/problem+json"
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
SPOOL_FULL = "The server's temporary folder is full, so the upload could not be received. Free some space."

#: For OpenAPI: what any route may answer.
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, description in {
        "4XX": "Refused; `detail` names the cause and what to do.",
        "5XX": "Overloaded or partly down (503, with `Retry-After`), or out of disk space (507).",
    }.items()
}

log = structlog.get_logger(__name__)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any) -> JSONResponse:
    printable = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable, **more)
    content = body.model_dump(exclude=None if body.job else {"job"})
    return JSONResponse(content, status, HEADERS.get(status, {}) | dict(headers or {}), MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(ServiceError)
    async def refused(_: Request, error: ServiceError) -> JSONResponse:
        if isinstance(error, OutageError):
            log.error("outage", error=str(error), cause=str(error.__cause__))
        return problem(error.status, str(error))

    @app.exception_handler(BackboneError)
    async def no_backbone(_: Request, error: BackboneError) -> JSONResponse:
        return problem(503, str(error))

    @app.exception_handler(ConversionError)
    async def not_exportable(_: Request, error: ConversionError) -> JSONResponse:
        return problem(409, f"This project's backbone cannot be converted to ONNX: {error}")

    @app.exception_handler(ClientDisconnect)
    async def hung_up(_: Request, __: ClientDisconnect) -> JSONResponse:
        return problem(400, "The upload was cut off.")

    @app.exception_handler(HTTPException)
    async def from_framework(request: Request, error: HTTPException) -> JSONResponse:
        if is_disk_full(error.__cause__):
            return problem(507, SPOOL_FULL)
        if error.status_code in (404, 405):
            return problem(
                error.status_code, f"There is no {request.method} at this path. See /docs.", error.headers
            )
        too_many = error.detail.startswith("Too many files")
        return problem(413 if too_many else error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem(422, " ".join(dict.fromkeys(map(_describe, error.errors()[:5]))))


def _describe(error: Mapping[str, Any]) -> str:
    field = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "request")
    if error["type"] == "missing":
        return f"`{field}` is missing or empty."
    if "Expected UploadFile" in error["msg"]:
        return f"`{field}` holds text, not a file. With curl, write `-F {field}=@FILE`."
    if field == "body":
        return f"The body must be a JSON object, sent as `Content-Type: application/json` ({error['msg']})."
    return f"`{field}`: {error['msg']}."
