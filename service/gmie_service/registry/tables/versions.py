"""Versions, with their graphs and their accuracy."""

from typing import Any

from sqlalchemy import (
    ForeignKeyConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gmie_core.vision.views import Region
from gmie_service.registry.database import Now
from gmie_service.registry.tables.base import Table, project_key


def _version_key() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["project_id", "version"], ["versions.project_id", "versions.number"], ondelete="CASCADE"
    )


class Version(Table):
    __tablename__ = "versions"

    project_id: Mapped[str] = project_key(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    parent: Mapped[int | None]
    #: The ancestor whose classes are the base classes.
    base: Mapped[int]
    job_id: Mapped[str] = mapped_column(unique=True)
    classes: Mapped[int]
    #: Null for a version without classes, and once pruned.
    blob_key: Mapped[str | None]
    checksum: Mapped[str | None]
    size: Mapped[int]
    manifest: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    #: A packed `TrainingSet`.
    training_set: Mapped[bytes] = mapped_column("ledger", deferred=True)
    #: How many shots of each class it learned, packed, so that a list of versions unpacks no training set.
    shot_counts: Mapped[bytes] = mapped_column(deferred=True, nullable=True)
    created_at: Mapped[float] = mapped_column(default=Now())

    #: Empty when its own blob is a whole state.
    weights_bases: Mapped[list["WeightsBase"]] = relationship(
        cascade="all, delete-orphan", order_by="WeightsBase.position"
    )

    @property
    def pruned(self) -> bool:
        return self.classes > 0 and self.blob_key is None

    @property
    def backbone(self) -> str:
        return self.manifest["backbone"]["name"]

    @property
    def fingerprint(self) -> str:
        return self.manifest["backbone"]["fingerprint"]

    @property
    def region(self) -> Region | None:
        edges = self.manifest.get("region")
        return None if edges is None else Region(*edges)


class WeightsBase(Table):
    """An earlier version's blob that a version's weights build on. Pruning that version keeps it."""

    __tablename__ = "weights_bases"
    __table_args__ = (_version_key(),)

    project_id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    blob_key: Mapped[str]
    checksum: Mapped[str]


class GraphSnapshot(Table):
    __tablename__ = "graph_snapshots"
    __table_args__ = (_version_key(),)

    project_id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    #: Packed `class_ids` [C], `neighbours` [C, k] and `distances` [C, k].
    arrays: Mapped[bytes]


class Evaluation(Table):
    """Every version has one of each kind."""

    __tablename__ = "evaluations"
    __table_args__ = (_version_key(),)

    project_id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    kind: Mapped[str] = mapped_column(primary_key=True)
    #: Whether the history shows this kind when none is asked for.
    preferred: Mapped[bool]
    figures: Mapped[dict[str, Any]]
    #: Packed `ImageResults`.
    image_results: Mapped[bytes] = mapped_column("outcomes")
