"""Webhooks, and the events that wait to be delivered."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from gmie_service.registry.database import Now
from gmie_service.registry.tables.base import Table, project_key


class Webhook(Table):
    __tablename__ = "webhooks"

    id: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[str] = project_key(index=True)
    url: Mapped[str]
    events: Mapped[list[Any]]
    #: Signing needs the secret itself, so it cannot be stored as a digest.
    secret: Mapped[str]
    #: Why the latest attempt failed. Null once one succeeds.
    last_error: Mapped[str | None] = mapped_column(default=None)
    last_delivered_at: Mapped[float | None] = mapped_column(default=None)
    created_at: Mapped[float] = mapped_column(default=Now())


class Delivery(Table):
    """The outbox: one event for one webhook, until it is delivered or given up."""

    __tablename__ = "deliveries"
    # A restore must not deliver old events again.
    __table_args__ = ({"info": {"backed_up": False}},)

    id: Mapped[str] = mapped_column(primary_key=True)
    webhook_id: Mapped[str] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"), index=True)
    body: Mapped[str]
    attempts: Mapped[int] = mapped_column(default=0)
    #: The end of the back-off, or of the lease while a process is sending it.
    due_at: Mapped[float] = mapped_column(default=Now(), index=True)
    created_at: Mapped[float] = mapped_column(default=Now())
