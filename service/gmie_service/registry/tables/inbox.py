"""The inbox, and the counts of daily use. Whoever changes a project's rows here locks the project first."""

from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from gmie_service.registry.tables.base import Table, project_key


class InboxItem(Table):
    """A photo that waits for a label."""

    __tablename__ = "inbox_items"
    __table_args__ = (
        Index(None, "project_id", "id"),
        Index(None, "project_id", "certainty", "id"),
        Index(None, "project_id", "random", "id"),
        Index(None, "project_id", "judged_by"),
    )

    #: Sorts by age.
    id: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[str] = project_key()
    #: "predict" or "upload".
    source: Mapped[str]
    filename: Mapped[str]
    blob_key: Mapped[str]
    checksum: Mapped[str]
    size: Mapped[int]
    feedback: Mapped[str | None]
    created_at: Mapped[float] = mapped_column(index=True)

    #: Drawn into the random share, which is what field accuracy is measured on.
    random: Mapped[bool]
    #: What predict replied at the time: its band, and its class unless it was unknown. Null for an upload.
    served_band: Mapped[str | None]
    served_class_id: Mapped[int | None]

    #: The stamp of the model that gave the columns below; empty if none has.
    judged_by: Mapped[str]
    version: Mapped[int | None]
    unknown: Mapped[bool]
    #: Pairs of class id and probability, best first.
    top: Mapped[list[Any]]
    #: The place in the order "least certain first".
    certainty: Mapped[int]


class InboxEmbedding(Table):
    __tablename__ = "inbox_embeddings"

    item_id: Mapped[str] = mapped_column(ForeignKey("inbox_items.id", ondelete="CASCADE"), primary_key=True)
    #: Names the encoder and the region, as for a taught image.
    view_key: Mapped[str] = mapped_column(primary_key=True)
    #: Little-endian float32.
    vector: Mapped[bytes]


class FieldCount(Table):
    """One day's predictions in one band of certainty: "unknown", "doubtful" or "sure"."""

    __tablename__ = "field_counts"

    project_id: Mapped[str] = project_key(primary_key=True)
    #: Days since 1970, in UTC.
    day: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    band: Mapped[str] = mapped_column(primary_key=True)
    predictions: Mapped[int]
    confidence_sum: Mapped[float]
    #: How many were drawn into the random share, how many of those were labelled, and how many were right.
    sampled: Mapped[int]
    reviewed: Mapped[int]
    correct: Mapped[int]


class DriftCheck(Table):
    """A day's last check of whether the photos sent to predict have changed."""

    __tablename__ = "drift_checks"

    project_id: Mapped[str] = project_key(primary_key=True)
    day: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    score: Mapped[float]
    checked_at: Mapped[float]
    #: When the drift that still lasts was detected. Null when there is none.
    since: Mapped[float | None]
    #: Whether there was drift at any check of this day.
    drifted: Mapped[bool]
