"""API keys. An administrator of one project manages that project's keys only."""

from gmie_service.api.guard import TheCaller, guarded_router, needs
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.common import Page
from gmie_service.api.schemas.projects import Caller, IssuedKey, Key, NewKey
from gmie_service.api.state import TheService
from gmie_service.errors import ConflictError
from gmie_service.registry import keys

router = guarded_router("/v1", "keys")


@router.get("/me", openapi_extra=needs("predict"))
def get_caller(caller: TheCaller) -> Caller:
    """What the caller's key allows."""
    return Caller.model_validate(caller)


@router.post("/keys", status_code=201, openapi_extra=needs("admin"))
def create_key(service: TheService, caller: TheCaller, new: NewKey) -> IssuedKey:
    """Once there is a key, every request needs one."""
    caller.require_project(new.project)
    if caller.open and (new.role, new.project) != ("admin", None):
        raise ConflictError(
            "The first key closes the service, so it must be your own: the role 'admin', and no project."
        )
    with service.database.write() as session:
        key, secret = keys.issue(session, new.role, new.project, new.label)
    return IssuedKey(key=secret, **dict(Key.model_validate(key)))


@router.get("/keys", openapi_extra=needs("admin"))
def list_keys(service: TheService, caller: TheCaller, paging: ThePaging) -> Page[Key]:
    with service.database.read() as session:
        fetched = keys.listed(session, project=caller.project, after=paging.cursor, limit=paging.fetch)
    return Page[Key].of(*paging.cut(fetched, lambda key: key.id))


@router.delete("/keys/{key_id}", status_code=204, openapi_extra=needs("admin"))
def revoke_key(service: TheService, caller: TheCaller, key_id: str) -> None:
    """It stops working at once, on every machine. The last key that can make new ones is kept."""
    with service.database.write() as session:
        if (
            caller.project is None
            and service.settings.api_key is None
            and keys.is_last_administrator(session, key_id)
        ):
            raise ConflictError(
                "This is the last administrator's key, and without it nobody could make another. "
                "Create a new one for all projects first.",
                code="last_admin_key",
            )
        keys.revoke(session, key_id, project=caller.project)
