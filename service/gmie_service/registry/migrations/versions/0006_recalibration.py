"""Stored versions get the new rule for "unknown", and each row of the history its Avg and KR so far.

Weights and figures stay as they are, so a version keeps its top answers and its history.
"""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import context, op

from gmie_service.accuracy import ancestry
from gmie_service.registry.database import in_chunks
from gmie_service.registry.training_set import TrainingSet

revision = "0006"
down_revision = "0005"

projects = sa.table("projects", sa.column("id"), sa.column("active_version"))
versions = sa.table(
    "versions",
    *map(sa.column, ("project_id", "number", "parent", "blob_key", "checksum")),
    sa.column("manifest", sa.JSON),
    sa.column("ledger", sa.LargeBinary),
)
evaluations = sa.table(
    "evaluations", *map(sa.column, ("project_id", "version", "kind")), sa.column("figures", sa.JSON)
)
images = sa.table("images", sa.column("id", sa.BigInteger), sa.column("blob_key"), sa.column("checksum"))
embeddings = sa.table(
    "embeddings",
    sa.column("image_id", sa.BigInteger),
    sa.column("fingerprint"),
    sa.column("vector", sa.LargeBinary),
)


def upgrade() -> None:
    connection = op.get_bind()
    for project_id in connection.scalars(sa.select(versions.c.project_id).distinct()).all():
        query = sa.select(versions.c.number, versions.c.parent).where(versions.c.project_id == project_id)
        parents = dict(connection.execute(query.order_by(versions.c.number)).all())
        _add_ancestry(connection, project_id, parents)
        _recalibrate(connection, project_id, parents)


def _add_ancestry(connection: sa.Connection, project_id: str, parents: dict[int, int | None]) -> None:
    own = evaluations.c.project_id == project_id
    query = sa.select(evaluations.c.version, evaluations.c.kind, evaluations.c.figures).where(own)
    so_far: dict[tuple[int | None, str], dict[str, Any] | None] = {}
    for number, kind, figures in connection.execute(query.order_by(evaluations.c.version)).all():
        so_far[number, kind] = ancestry.extended(so_far.get((parents[number], kind)), figures["accuracy"])
        row = sa.update(evaluations).where(own, evaluations.c.version == number, evaluations.c.kind == kind)
        connection.execute(row.values(figures=figures | {"ancestry": so_far[number, kind]}))


def _recalibrate(connection: sa.Connection, project_id: str, numbers: Collection[int]) -> None:
    from gmie_service.accuracy.recalibration import Recalibrator  # loads torch

    read_blob = context.config.attributes["read_blob"]

    def read_embeddings(fingerprint: str, image_ids: Collection[int]) -> dict[int, np.ndarray]:
        query = sa.select(embeddings.c.image_id, embeddings.c.vector).filter_by(fingerprint=fingerprint)
        return {
            image: np.frombuffer(vector, "<f4")
            for chunk in in_chunks(list(image_ids))
            for image, vector in connection.execute(query.where(embeddings.c.image_id.in_(chunk)))
        }

    def read_image(image_id: int) -> bytes:
        return read_blob(
            *connection.execute(sa.select(images.c.blob_key, images.c.checksum).filter_by(id=image_id)).one()
        )

    active = connection.scalar(sa.select(projects.c.active_version).filter_by(id=project_id))
    recalibrator = Recalibrator(read_embeddings, read_image)
    for number in numbers:
        own = sa.and_(versions.c.project_id == project_id, versions.c.number == number)
        version = connection.execute(sa.select(versions).where(own)).one()
        calibration = None  # of a version without weights, which never answers
        if version.blob_key is not None:
            calibration = recalibrator.calibration(
                partial(read_blob, version.blob_key, version.checksum),
                version.manifest["backbone"]["fingerprint"],
                TrainingSet.from_bytes(version.ledger).shots,
                active=number == active,
            )
        manifest = version.manifest | {"calibration": calibration}
        connection.execute(sa.update(versions).where(own).values(manifest=manifest))
