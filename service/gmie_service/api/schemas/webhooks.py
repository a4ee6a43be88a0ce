"""Webhooks."""

from typing import get_args

from pydantic import Field

from gmie_service.api.schemas.common import Command, Reply, Timestamp
from gmie_service.registry.events import Event


class NewWebhook(Command):
    url: str = Field(max_length=2000, pattern=r"^[^\x00-\x20\x7f]+$", examples=["https://shop.example/gmie"])
    events: list[Event] = Field(list(get_args(Event)), min_length=1)


class Webhook(Reply):
    id: str
    url: str
    events: list[Event]
    waiting: int = Field(description="Events that are not delivered yet.")
    last_error: str | None = Field(description="Why the latest attempt failed. Null once one succeeds.")
    last_delivered_at: Timestamp | None
    created_at: Timestamp


class IssuedWebhook(Webhook):
    secret: str = Field(description="Checks the signatures. It is shown only here.")
