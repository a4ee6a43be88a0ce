"""The job queue, the keys, and the blobs to remove."""

from typing import Any

from sqlalchemy import (
    ForeignKey,
    Index,
    UniqueConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column

from gmie_service.registry.database import Now
from gmie_service.registry.tables.base import Table, project_key


class Job(Table):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("project_id", "position"),
        UniqueConstraint("project_id", "idempotency_key"),
        Index(None, "status", "project_id", "position"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[str] = project_key()
    #: Its place in the project's queue. Images with a greater id were sent after it.
    position: Mapped[int]
    kind: Mapped[str]
    plan: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    class_ids: Mapped[list[Any]]
    dry_run: Mapped[bool]
    idempotency_key: Mapped[str | None]
    request_digest: Mapped[str]
    request_id: Mapped[str | None]

    status: Mapped[str] = mapped_column(default="queued")
    progress: Mapped[float] = mapped_column(default=0.0)
    attempts: Mapped[int] = mapped_column(default=0)
    #: What counts toward giving up: see `jobs.OWN_FAULT`.
    strikes: Mapped[int] = mapped_column(default=0, server_default="0")
    claim: Mapped[str | None]
    #: The worker that claimed it last. The name outlasts a crash of the process that runs the jobs.
    worker: Mapped[str | None] = mapped_column(default=None)
    #: When it may be claimed: the end of the back-off while queued, and of the lease while running.
    due_at: Mapped[float] = mapped_column(default=Now())

    version: Mapped[int | None]
    activated: Mapped[bool | None]
    error: Mapped[str | None]
    error_code: Mapped[str | None] = mapped_column(default=None)
    details: Mapped[dict[str, Any] | None] = mapped_column(default=None)
    findings: Mapped[list[Any]]
    report: Mapped[dict[str, Any] | None]
    created_at: Mapped[float] = mapped_column(default=Now())
    finished_at: Mapped[float | None]


class ApiKey(Table):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    #: A project's name, or null for all of them.
    project: Mapped[str | None] = mapped_column(ForeignKey("projects.name", ondelete="CASCADE"))
    label: Mapped[str]
    revoked: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[float] = mapped_column(default=Now())


class Garbage(Table):
    """A blob, or a folder of blobs, that no row refers to."""

    __tablename__ = "garbage"
    #: It belongs to the blob store that it is in.
    __table_args__ = ({"info": {"backed_up": False}},)

    blob_key: Mapped[str] = mapped_column(primary_key=True)
    due_at: Mapped[float] = mapped_column(index=True)
