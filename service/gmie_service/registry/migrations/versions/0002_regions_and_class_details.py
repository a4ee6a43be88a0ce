"""A project's region and capture, and a class's details."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("projects", sa.Column("region", sa.JSON(none_as_null=True)))
    op.add_column("projects", sa.Column("capture", sa.Text(), nullable=False, server_default="off"))
    op.add_column("classes", sa.Column("description", sa.Text()))
    op.add_column("classes", sa.Column("group", sa.Text()))
    op.add_column("classes", sa.Column("details", sa.JSON(none_as_null=True)))
