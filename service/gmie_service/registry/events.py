"""Events for webhooks, written by the transaction that causes them."""

from typing import Any, Literal

from sqlalchemy.orm import Session

Event = Literal["job.finished", "version.activated", "drift.detected"]


def emit(session: Session, project_id: str, event: Event, data: dict[str, Any]) -> None:
    """Queue a delivery of `data` for each of the project's webhooks that asks for `event`."""
