"""Checks the caller's key, the project and the body's size, before the body is read."""

import secrets
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from sqlalchemy.orm import Session
from starlette.types import Message, Receive

from gmie_service.api.problems import RESPONSES
from gmie_service.api.state import Service
from gmie_service.errors import ForbiddenError, TooLargeError, UnauthorizedError
from gmie_service.registry import keys, projects
from gmie_service.registry.keys import ROLES, Role

PROJECT = "/v1/projects/{project}"
MAX_JSON_BYTES = 65_536


@dataclass(frozen=True)
class Caller:
    role: str = "admin"
    #: None for every project.
    project: str | None = None
    #: The service asks for no key.
    open: bool = False

    def require(self, role: Role) -> None:
        if self.role not in ROLES[ROLES.index(role) :]:
            raise ForbiddenError(f"This needs a key with the role '{role}', and yours has '{self.role}'.")

    def require_project(self, name: str | None) -> None:
        """None stands for all projects."""
        if self.project not in (None, name):
            raise ForbiddenError(f"Your key opens only the project '{self.project}'.")


def needs(role: Role, *, all_projects: bool = False, body_limit: str | None = None) -> dict[str, Any]:
    """A route's `openapi_extra`, which documents and sets what it asks for. `body_limit` names a setting."""
    return {"security": [{"key": []}], "x-role": role, "x-all-projects": all_projects} | (
        {"x-body-limit": body_limit} if body_limit else {}
    )


def guarded_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute, responses=RESPONSES)


class GuardedRoute(APIRoute):
    """FastAPI parses a form before it runs dependencies, so the checks wrap the whole handler."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, rules = super().get_route_handler(), self.openapi_extra or {}
        role = rules["x-role"]  # a route that does not say what it needs cannot be added

        def admit(service: Service, request: Request) -> None:
            name = request.path_params.get("project")
            with service.database.read() as session:
                caller = request.state.caller = _identify(
                    service, session, request.headers.get("authorization")
                )
                caller.require(role)
                if rules["x-all-projects"]:
                    caller.require_project(None)
                if name is not None:
                    caller.require_project(name)
                    request.state.project = projects.named(session, name)

        async def guarded(request: Request) -> Response:
            service = request.app.state.service
            request.state.route = self.path
            await run_in_threadpool(admit, service, request)
            return await handle(Request(request.scope, _limit(request, service, rules.get("x-body-limit"))))

        return guarded


def _identify(service: Service, session: Session, authorization: str | None) -> Caller:
    master = service.settings.api_key
    if service.loopback and master is None and not keys.any_issued(session):
        return Caller(open=True)
    scheme, _, secret = (authorization or "").partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()):
        raise UnauthorizedError("This service needs a key. Send it as `Authorization: Bearer KEY`.")
    if master and secrets.compare_digest(keys.digest(secret), keys.digest(master.get_secret_value().strip())):
        return Caller()
    if key := keys.find(session, secret):
        return Caller(key.role, key.project)
    raise UnauthorizedError("The key is wrong, or has been revoked.")


def _limit(request: Request, service: Service, setting: str | None) -> Receive:
    limit = getattr(service.settings, setting) if setting else MAX_JSON_BYTES
    advice = f" Send less at a time, or raise GMIE_{setting.upper()}." if setting else ""
    detail = f"The request is larger than the limit of {limit:,} bytes.{advice}"
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLargeError(detail)
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, detail)  # the one kind of error that FastAPI's parser lets through
        return message

    return receive


async def _caller(request: Request) -> Caller:
    return request.state.caller


TheCaller = Annotated[Caller, Depends(_caller)]
