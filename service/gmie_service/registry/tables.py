"""The tables. Every change here needs a migration; a test compares the two. Times are `Now` seconds."""

from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    MetaData,
    Text,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from gmie_service.registry.database import Now


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        int: BigInteger,
        float: Double,
        str: Text,
        dict[str, Any]: JSON(none_as_null=True),
        list[Any]: JSON,
    }
    __mapper_args__: ClassVar = {"eager_defaults": True}  # type: ignore[misc]


def _project_key(**options: Any) -> Mapped[Any]:
    return mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), **options)


def _version_key() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["project_id", "version"], ["versions.project_id", "versions.number"], ondelete="CASCADE"
    )


class Project(Table):
    """Whoever changes a project's classes, images, jobs or versions locks this row first."""

    __tablename__ = "projects"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    backbone: Mapped[str]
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
    __table_args__ = (UniqueConstraint("project_id", "name_key"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    project_id: Mapped[str] = _project_key()
    name: Mapped[str]
    #: Null once deleted: the name is free again, and old versions' history can still show it.
    name_key: Mapped[str | None]
    ever_learned: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[float] = mapped_column(default=Now())

    @property
    def deleted(self) -> bool:
        return self.name_key is None


class Image(Table):
    __tablename__ = "images"
    __table_args__ = (UniqueConstraint("project_id", "checksum"), Index(None, "project_id", "id"))

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    project_id: Mapped[str] = _project_key()
    class_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id", ondelete="CASCADE"), index=True)
    role: Mapped[str]
    filename: Mapped[str]
    blob_key: Mapped[str]
    checksum: Mapped[str]
    size: Mapped[int]
    created_at: Mapped[float] = mapped_column(default=Now())


class Embedding(Table):
    __tablename__ = "embeddings"

    image_id: Mapped[int] = mapped_column(ForeignKey("images.id", ondelete="CASCADE"), primary_key=True)
    fingerprint: Mapped[str] = mapped_column(primary_key=True)
    #: Little-endian float32.
    vector: Mapped[bytes]


class Job(Table):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("project_id", "position"),
        UniqueConstraint("project_id", "idempotency_key"),
        Index(None, "status", "project_id", "position"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[str] = _project_key()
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
    claim: Mapped[str | None]
    #: When it may be claimed: the end of the back-off while queued, and of the lease while running.
    due_at: Mapped[float] = mapped_column(default=Now())

    version: Mapped[int | None]
    activated: Mapped[bool | None]
    error: Mapped[str | None]
    findings: Mapped[list[Any]]
    report: Mapped[dict[str, Any] | None]
    created_at: Mapped[float] = mapped_column(default=Now())
    finished_at: Mapped[float | None]


class Version(Table):
    __tablename__ = "versions"

    project_id: Mapped[str] = _project_key(primary_key=True)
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
    ledger: Mapped[bytes] = mapped_column(deferred=True)
    created_at: Mapped[float] = mapped_column(default=Now())

    @property
    def pruned(self) -> bool:
        return self.classes > 0 and self.blob_key is None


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
    outcomes: Mapped[bytes]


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

    blob_key: Mapped[str] = mapped_column(primary_key=True)
    due_at: Mapped[float] = mapped_column(index=True)
