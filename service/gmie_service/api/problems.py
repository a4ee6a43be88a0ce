"""Every error leaves as `application/problem+json`."""

from collections.abc import Collection, Mapping
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.params import File
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gmie_core.vision.errors import BackboneError, ConversionError, CudaFaultError, CudaUnusableError
from gmie_service.api.schemas.common import Problem
from gmie_service.errors import OutageError, ServiceError, is_disk_full

MEDIA_TYPE = "application/problem+json"
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
SPOOL_FULL = "The server's temporary folder is full, so the upload could not be received. Free some space."

#: For OpenAPI: what any route may answer.
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {
        "description": description,
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for status, description in {
        "4XX": "Refused; `detail` names the cause and what to do.",
        "5XX": "Overloaded or partly down (503, with `Retry-After`), or out of disk space (507).",
    }.items()
}

log = structlog.get_logger(__name__)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any) -> JSONResponse:
    printable = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable, **more)
    content = body.model_dump(exclude={name for name in ("code", "job") if getattr(body, name) is None})
    return JSONResponse(content, status, HEADERS.get(status, {}) | dict(headers or {}), MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(ServiceError)
    async def refused(_: Request, error: ServiceError) -> JSONResponse:
        if isinstance(error, OutageError):
            log.error("outage", error=str(error), cause=str(error.__cause__))
        return problem(error.status, str(error), None, code=error.code, **error.fields)

    @app.exception_handler(BackboneError)
    async def no_backbone(_: Request, error: BackboneError) -> JSONResponse:
        return problem(503, str(error))

    @app.exception_handler(CudaFaultError)
    @app.exception_handler(CudaUnusableError)
    async def no_gpu(request: Request, error: Exception) -> JSONResponse:
        request.app.state.service.end_after(error)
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
        return problem(413 if _is_form_limit(error) else error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        fields = request.scope["route"].dependant.body_params
        files = {field.alias for field in fields if isinstance(field.field_info, File)}
        return problem(422, " ".join(dict.fromkeys(_describe(each, files) for each in error.errors()[:5])))

    app.add_middleware(_Unforeseen)


class _Unforeseen:
    """Starlette's own handler of last resort lies outside all middleware, so its reply would lack headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        replying = scope["type"] != "http"

        async def send_noted(message: Message) -> None:
            nonlocal replying
            replying = True
            await send(message)

        try:
            await self._app(scope, receive, send_noted)
        except Exception as error:
            log.exception("request failed")
            if replying:
                raise
            request_id = scope["state"]["request_id"]
            fault = f"The service met an error. Its log has the details under the request id {request_id}."
            reply = problem(507, SPOOL_FULL) if is_disk_full(error) else problem(500, fault)
            await reply(scope, receive, send)


def _is_form_limit(error: HTTPException) -> bool:
    """Starlette answers 400 to a malformed form and to one past a limit. Only the first has a cause."""
    return isinstance(error.__context__, MultiPartException) and error.__context__.__context__ is None


def _describe(error: Mapping[str, Any], file_fields: Collection[str]) -> str:
    field = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "request")
    if error["type"] == "missing":
        return f"`{field}` is missing or empty."
    if field in file_fields and isinstance(error["input"], str):
        return f"`{field}` holds text, not a file. With curl, write `-F {field}=@FILE`."
    if field == "body":
        return f"The body must be a JSON object, sent as `Content-Type: application/json` ({error['msg']})."
    return f"`{field}`: {error['msg']}."
