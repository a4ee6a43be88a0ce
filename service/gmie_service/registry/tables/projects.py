"""Projects, and what they were taught."""

from typing import Any

from sqlalchemy import (
    JSON,
    ForeignKey,
    Index,
    TypeDecorator,
    UniqueConstraint,
    false,
)
from sqlalchemy.orm import Mapped, mapped_column

from gmie_core.vision.views import Region
from gmie_service.registry.database import Now
from gmie_service.registry.tables.base import Table, project_key


class RegionColumn(TypeDecorator[Region]):
    impl = JSON(none_as_null=True)
    cache_ok = True

    def process_result_value(self, value: Any, dialect: Any) -> Region | None:
        return None if value is None else Region(*value)


class Project(Table):
    """Whoever changes a project's classes, images, jobs or versions locks this row first."""

    __tablename__ = "projects"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    #: Those of the active version, copied when it is activated; before that, what the first version gets.
    backbone: Mapped[str]
    region: Mapped[Region | None] = mapped_column(RegionColumn(), default=None)
    #: Which images sent to predict are kept: "off", "uncertain" or "all".
    capture: Mapped[str] = mapped_column(default="off", server_default="off")
    strictness: Mapped[float]
    max_accuracy_loss: Mapped[float | None]
    active_version: Mapped[int | None]
    #: The last id given to a class, an image or a job's position.
    last_id: Mapped[int]
    #: Rises when existing versions must answer differently: after a rename, a delete or a prune.
    revision: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[float] = mapped_column(default=Now())

    def next_id(self) -> int:
        self.last_id += 1
        return self.last_id


class Class(Table):
    __tablename__ = "classes"
    __table_args__ = (UniqueConstraint("project_id", "name_key"), Index(None, "project_id", "id"))

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    project_id: Mapped[str] = project_key()
    name: Mapped[str]
    #: Null once deleted: the name is free again, and old versions' history can still show it.
    name_key: Mapped[str | None]
    description: Mapped[str | None] = mapped_column(default=None)
    group: Mapped[str | None] = mapped_column(default=None)
    #: The API's `metadata`, a word that SQLAlchemy keeps for itself.
    details: Mapped[dict[str, Any] | None] = mapped_column(default=None)
    ever_learned: Mapped[bool] = mapped_column(default=False)
    #: The class that took its images, once it is merged away.
    merged_into: Mapped[int | None] = mapped_column(default=None)
    # Kept by `registry.counts`, so that a list of classes reads no image.
    shots: Mapped[int] = mapped_column(default=0, server_default="0")
    test_images: Mapped[int] = mapped_column(default=0, server_default="0")
    unused_shots: Mapped[int] = mapped_column(default=0, server_default="0")
    cover_image_id: Mapped[int | None] = mapped_column(default=None)
    created_at: Mapped[float] = mapped_column(default=Now())

    @property
    def deleted(self) -> bool:
        return self.name_key is None


class Image(Table):
    __tablename__ = "images"
    __table_args__ = (
        UniqueConstraint("project_id", "checksum"),
        # One for each way to list them.
        Index(None, "project_id", "id"),
        Index(None, "project_id", "role", "id"),
        Index(None, "class_id", "id"),
        Index(None, "class_id", "role", "id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    project_id: Mapped[str] = project_key()
    class_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id", ondelete="CASCADE"))
    role: Mapped[str]
    filename: Mapped[str]
    blob_key: Mapped[str]
    checksum: Mapped[str]
    size: Mapped[int]
    #: Whether the active version learned it in the place where it is now. Kept by `registry.counts`.
    learned: Mapped[bool] = mapped_column(default=False, server_default=false())
    created_at: Mapped[float] = mapped_column(default=Now())


class Embedding(Table):
    __tablename__ = "embeddings"

    image_id: Mapped[int] = mapped_column(ForeignKey("images.id", ondelete="CASCADE"), primary_key=True)
    #: A `view_key`: an encoder's fingerprint, and the part of the image that it saw.
    fingerprint: Mapped[str] = mapped_column(primary_key=True)
    #: Little-endian float32.
    vector: Mapped[bytes]
