"""A project's region and capture, a class's details, shared weights, and the counts that keep lists quick."""

import zlib

import numpy as np
import safetensors.numpy
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

projects = sa.table("projects", sa.column("id"), sa.column("active_version"))
versions = sa.table(
    "versions",
    sa.column("project_id"),
    sa.column("number"),
    sa.column("ledger", sa.LargeBinary),
    sa.column("shot_counts", sa.LargeBinary),
)
images = sa.table(
    "images",
    sa.column("id", sa.BigInteger),
    sa.column("project_id"),
    sa.column("class_id"),
    sa.column("role"),
    sa.column("learned", sa.Boolean),
)

COUNT_IMAGES = """
UPDATE classes SET
    shots = (SELECT count(*) FROM images WHERE class_id = classes.id AND role = 'shot'),
    test_images = (SELECT count(*) FROM images WHERE class_id = classes.id AND role = 'test'),
    unused_shots = (SELECT count(*) FROM images
        WHERE class_id = classes.id AND role = 'shot' AND NOT learned),
    cover_image_id = (SELECT min(id) FROM images WHERE class_id = classes.id AND role = 'shot')
"""


def upgrade() -> None:
    op.add_column("projects", sa.Column("region", sa.JSON(none_as_null=True)))
    op.add_column("projects", sa.Column("capture", sa.Text(), nullable=False, server_default="off"))
    op.add_column("classes", sa.Column("description", sa.Text()))
    op.add_column("classes", sa.Column("group", sa.Text()))
    op.add_column("classes", sa.Column("details", sa.JSON(none_as_null=True)))
    op.add_column("classes", sa.Column("merged_into", sa.BigInteger()))
    for count in ("shots", "test_images", "unused_shots"):
        op.add_column("classes", sa.Column(count, sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("classes", sa.Column("cover_image_id", sa.BigInteger()))
    op.add_column("images", sa.Column("learned", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("versions", sa.Column("shot_counts", sa.LargeBinary()))
    op.create_table(
        "weights_bases",
        sa.Column("project_id", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("position", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("blob_key", sa.Text(), nullable=False),
        sa.Column("checksum", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", "version", "position", name=op.f("pk_weights_bases")),
        sa.ForeignKeyConstraint(
            ["project_id", "version"],
            ["versions.project_id", "versions.number"],
            name=op.f("fk_weights_bases_project_id"),
            ondelete="CASCADE",
        ),
    )

    op.drop_index("ix_images_class_id", "images")
    for table, *columns in (
        ("classes", "project_id", "id"),
        ("images", "project_id", "role", "id"),
        ("images", "class_id", "id"),
        ("images", "class_id", "role", "id"),
    ):
        op.create_index("_".join(["ix", table, *columns]), table, columns)

    connection = op.get_bind()
    active: dict[str, int | None] = dict(connection.execute(sa.select(projects)).all())
    for project_id, number in connection.execute(sa.select(versions.c.project_id, versions.c.number)).all():
        version = (versions.c.project_id == project_id) & (versions.c.number == number)
        packed = connection.execute(sa.select(versions.c.ledger).where(version)).scalar_one()
        ids = {
            name: steps.cumsum() for name, steps in safetensors.numpy.load(zlib.decompress(packed)).items()
        }
        class_ids, counts = np.unique(ids["classes"], return_counts=True)
        shot_counts = safetensors.numpy.save({"classes": np.diff(class_ids, prepend=0), "counts": counts})
        connection.execute(sa.update(versions).where(version).values(shot_counts=zlib.compress(shot_counts)))
        if number == active[project_id]:
            _mark_learned(connection, project_id, ids)
    op.execute(COUNT_IMAGES)


def _mark_learned(connection: sa.Connection, project_id: str, ids: dict[str, np.ndarray]) -> None:
    shots = zip(ids["images"].tolist(), ids["classes"].tolist(), strict=True)
    places = {(image, class_id, "shot") for image, class_id in shots}
    places |= {(image, None, "negative") for image in ids["negatives"].tolist()}
    stored = sa.select(images.c.id, images.c.class_id, images.c.role).where(images.c.project_id == project_id)
    if learned := [{"image": row.id} for row in connection.execute(stored) if tuple(row) in places]:
        marking = sa.update(images).where(images.c.id == sa.bindparam("image")).values(learned=True)
        connection.execute(marking, learned)
