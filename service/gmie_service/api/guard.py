"""Checks the caller's key, the project and the parameters, before the body is read."""

import secrets
from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query
from fastapi.routing import APIRoute
from sqlalchemy.orm import Session

from gmie_service.api.bodies import MAX_JSON_BYTES, with_limits
from gmie_service.api.origins import SAFE_METHODS
from gmie_service.api.problems import RESPONSES
from gmie_service.api.state import Service
from gmie_service.errors import ForbiddenError, InvalidError, UnauthorizedError
from gmie_service.registry import keys, projects
from gmie_service.registry.keys import ROLES, Role

PROJECT = "/v1/projects/{project}"


@dataclass(frozen=True)
class Caller:
    role: str = "admin"
    #: None for every project.
    project: str | None = None
    #: The service asks for no key.
    open: bool = False
    #: None without a key, and for GMIE_API_KEY.
    key_id: str | None = None

    def require(self, role: Role) -> None:
        if self.role not in ROLES[ROLES.index(role) :]:
            raise ForbiddenError(f"This needs a key with the role '{role}', and yours has '{self.role}'.")

    def require_project(self, name: str | None) -> None:
        """None stands for all projects."""
        if self.project not in (None, name):
            raise ForbiddenError(f"Your key opens only the project '{self.project}'.")


def needs(role: Role, *, all_projects: bool = False, body_limit: str | int | None = None) -> dict[str, Any]:
    """A route's `openapi_extra`, which documents and sets what it asks for.

    `body_limit` is a number of bytes, or names a setting.
    """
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
        parameters = {
            each.alias for each in get_flat_params(self.dependant) if isinstance(each.field_info, Query)
        }
        takes_body = self.body_field is not None or "x-body-limit" in rules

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
            request = with_limits(request, service.settings, rules.get("x-body-limit", MAX_JSON_BYTES))
            if request.method not in SAFE_METHODS and self.name != "predict":
                await _refuse_unknown_input(request, parameters, takes_body)
            return await handle(request)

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
        return Caller(key.role, key.project, key_id=key.id)
    raise UnauthorizedError("The key is wrong, or has been revoked.")


async def _refuse_unknown_input(request: Request, parameters: Collection[str], takes_body: bool) -> None:
    """An option that is misspelt or misplaced, such as `dry_run`, must not let a change go through."""
    if unknown := [name for name in request.query_params if name not in parameters]:
        known = f"only `{'`, `'.join(sorted(parameters))}`" if parameters else "none"
        raise InvalidError(
            f"There is no query parameter `{unknown[0]}` here, so nothing was changed. "
            f"This route takes {known}."
        )
    if not takes_body and (await request.body()).strip() not in (b"", b"{}", b"null"):
        raise InvalidError("This route takes no body, so nothing was changed. Options go in the query.")


async def _caller(request: Request) -> Caller:
    return request.state.caller


TheCaller = Annotated[Caller, Depends(_caller)]
