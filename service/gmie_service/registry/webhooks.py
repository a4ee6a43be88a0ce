"""A project's webhooks."""

import base64
import secrets
from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError, NotFoundError
from gmie_service.registry import projects
from gmie_service.registry.ids import is_token, new_token
from gmie_service.registry.tables.webhooks import Delivery, Webhook

MAX_WEBHOOKS = 20


def create(session: Session, project_id: str, url: str, events: Sequence[str]) -> Webhook:
    projects.get(session, project_id, lock=True)
    if len(listed(session, project_id)) >= MAX_WEBHOOKS:
        raise ConflictError(f"A project has at most {MAX_WEBHOOKS} webhooks. Delete one first.")
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    webhook = Webhook(
        id=new_token(), project_id=project_id, url=url, events=list(dict.fromkeys(events)), secret=secret
    )
    session.add(webhook)
    session.flush()
    session.refresh(webhook)
    return webhook


def listed(session: Session, project_id: str, after: str = "", limit: int | None = None) -> list[Webhook]:
    query = select(Webhook).filter_by(project_id=project_id).where(Webhook.id > after)
    return list(session.scalars(query.order_by(Webhook.id).limit(limit)))


def waiting(session: Session, webhook: Webhook) -> int:
    return session.scalars(select(func.count()).where(Delivery.webhook_id == webhook.id)).one()


def remove(session: Session, project_id: str, webhook_id: str) -> None:
    webhook = session.get(Webhook, webhook_id) if is_token(webhook_id) else None
    if webhook is None or webhook.project_id != project_id:
        raise NotFoundError("The project has no such webhook.")
    session.delete(webhook)
