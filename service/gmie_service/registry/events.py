"""The outbox: events for webhooks, written by the transaction that causes them and kept until delivered."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from gmie_service.registry.database import Now
from gmie_service.registry.ids import new_token
from gmie_service.registry.tables import Project
from gmie_service.registry.tables.webhooks import Delivery, Webhook

Event = Literal["job.finished", "version.activated", "drift.detected"]

LONGEST_BACK_OFF_SECONDS = 3600
#: With the back-off, about three days.
MAX_ATTEMPTS = 80


@dataclass(frozen=True)
class Attempt:
    delivery_id: str
    webhook_id: str
    number: int
    url: str
    secret: str
    body: str


def emit(session: Session, project_id: str, event: Event, data: dict[str, Any]) -> None:
    """Queue a delivery of `data` for each of the project's webhooks that asks for `event`."""
    query = select(Webhook.id, Webhook.events, Project.name).join(Project).where(Project.id == project_id)
    # The lock keeps a webhook from being deleted under the new row, which would fail the whole transaction.
    locked = query.with_for_update(read=True, key_share=True, of=Webhook)
    for webhook_id, events, project in session.execute(locked).all():
        if event in events:
            body = {
                "type": event,
                "timestamp": datetime.now(UTC).isoformat(),
                "data": {"project": project, **data},
            }
            session.add(Delivery(id=f"msg_{new_token()}", webhook_id=webhook_id, body=json.dumps(body)))


def webhooks_due(session: Session, skipping: Collection[str], limit: int) -> list[str]:
    """Those with a delivery to send now, the longest waiting first."""
    query = select(Delivery.webhook_id).where(Delivery.due_at <= Now(), Delivery.webhook_id.not_in(skipping))
    return list(
        session.scalars(query.group_by(Delivery.webhook_id).order_by(func.min(Delivery.due_at)).limit(limit))
    )


def claim(session: Session, webhook_id: str, lease_seconds: float) -> Attempt | None:
    """The webhook's oldest due delivery. If this process dies, it is due again when the lease ends."""
    query = select(Delivery, Webhook).join(Webhook).where(Webhook.id == webhook_id, Delivery.due_at <= Now())
    found = session.execute(
        query.order_by(Delivery.due_at).limit(1).with_for_update(of=Delivery, skip_locked=True)
    ).first()
    if found is None:
        return None
    delivery, webhook = found
    delivery.attempts, delivery.due_at = delivery.attempts + 1, Now() + lease_seconds
    return Attempt(delivery.id, webhook.id, delivery.attempts, webhook.url, webhook.secret, delivery.body)


def record(session: Session, attempt: Attempt, error: str | None) -> None:
    outcome = {"last_error": error} if error else {"last_error": None, "last_delivered_at": Now()}
    session.execute(update(Webhook).filter_by(id=attempt.webhook_id).values(outcome))
    if error is None or attempt.number >= MAX_ATTEMPTS:
        session.execute(delete(Delivery).filter_by(id=attempt.delivery_id))
    else:
        pause = min(2 ** (attempt.number - 1), LONGEST_BACK_OFF_SECONDS)
        session.execute(update(Delivery).filter_by(id=attempt.delivery_id).values(due_at=Now() + pause))
