"""API keys. Only a digest is stored; a key is 256 random bits, so a fast hash is enough."""

import hashlib
import secrets
from typing import Literal, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from gmie_service.errors import NotFoundError
from gmie_service.registry import projects
from gmie_service.registry.ids import is_token, new_token
from gmie_service.registry.tables import ApiKey

Role = Literal["predict", "teach", "admin"]
#: Each role may do what those before it may.
ROLES: tuple[Role, ...] = get_args(Role)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(session: Session, role: str, project: str | None, label: str) -> tuple[ApiKey, str]:
    if project is not None:
        projects.named(session, project)
    secret = f"gmie_{secrets.token_urlsafe(32)}"
    key = ApiKey(id=new_token(), digest=digest(secret), role=role, project=project, label=label)
    session.add(key)
    session.flush()
    return key, secret


def find(session: Session, secret: str) -> ApiKey | None:
    return session.scalar(select(ApiKey).filter_by(digest=digest(secret), revoked=False))


def any_issued(session: Session) -> bool:
    """Revoked keys count: revoking the last one must not open the service."""
    return session.scalar(select(ApiKey.id).limit(1)) is not None


def has_administrator(session: Session) -> bool:
    query = select(ApiKey.id).filter_by(role="admin", project=None, revoked=False).limit(1)
    return session.scalar(query) is not None


def is_last_administrator(session: Session, key_id: str) -> bool:
    """Locks the administrators' keys, so that two cannot each revoke the other's."""
    query = select(ApiKey.id).filter_by(role="admin", project=None, revoked=False).order_by(ApiKey.id)
    return session.scalars(query.with_for_update()).all() == [key_id]


def listed(
    session: Session, *, project: str | None = None, after: str = "", limit: int | None = None
) -> list[ApiKey]:
    query = select(ApiKey).where(ApiKey.id > after).order_by(ApiKey.id).limit(limit)
    return list(session.scalars(query if project is None else query.filter_by(project=project)))


def revoke(session: Session, key_id: str, *, project: str | None = None) -> None:
    key = session.get(ApiKey, key_id) if is_token(key_id) else None
    if key is None or project not in (None, key.project):
        raise NotFoundError("There is no such key.")
    key.revoked = True
