"""The inbox, and the counts of daily use."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _project_key(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["project_id"], ["projects.id"], name=op.f(f"fk_{table}_project_id"), ondelete="CASCADE"
    )


def upgrade() -> None:
    op.create_table(
        "inbox_items",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("project_id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("filename", sa.Text(), nullable=False),
        sa.Column("blob_key", sa.Text(), nullable=False),
        sa.Column("checksum", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("feedback", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("random", sa.Boolean(), nullable=False),
        sa.Column("served_band", sa.Text()),
        sa.Column("served_class_id", sa.BigInteger()),
        sa.Column("judged_by", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger()),
        sa.Column("unknown", sa.Boolean(), nullable=False),
        sa.Column("top", sa.JSON(), nullable=False),
        sa.Column("certainty", sa.BigInteger(), nullable=False),
        _project_key("inbox_items"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_inbox_items")),
    )
    for columns in (
        ["created_at"],
        ["project_id", "id"],
        ["project_id", "certainty", "id"],
        ["project_id", "random", "id"],
        ["project_id", "judged_by"],
    ):
        op.create_index(op.f(f"ix_inbox_items_{'_'.join(columns)}"), "inbox_items", columns)
    op.create_table(
        "inbox_embeddings",
        sa.Column("item_id", sa.Text(), nullable=False),
        sa.Column("view_key", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["item_id"], ["inbox_items.id"], name=op.f("fk_inbox_embeddings_item_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("item_id", "view_key", name=op.f("pk_inbox_embeddings")),
    )
    op.create_table(
        "field_counts",
        sa.Column("project_id", sa.Text(), nullable=False),
        sa.Column("day", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("band", sa.Text(), nullable=False),
        sa.Column("predictions", sa.BigInteger(), nullable=False),
        sa.Column("confidence_sum", sa.Double(), nullable=False),
        sa.Column("sampled", sa.BigInteger(), nullable=False),
        sa.Column("reviewed", sa.BigInteger(), nullable=False),
        sa.Column("correct", sa.BigInteger(), nullable=False),
        _project_key("field_counts"),
        sa.PrimaryKeyConstraint("project_id", "day", "band", name=op.f("pk_field_counts")),
    )
    op.create_table(
        "drift_checks",
        sa.Column("project_id", sa.Text(), nullable=False),
        sa.Column("day", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("checked_at", sa.Double(), nullable=False),
        sa.Column("since", sa.Double()),
        sa.Column("drifted", sa.Boolean(), nullable=False),
        _project_key("drift_checks"),
        sa.PrimaryKeyConstraint("project_id", "day", name=op.f("pk_drift_checks")),
    )
