"""Jobs tell their own faults from those of the machine, and say more about how they ended."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("strikes", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("worker", sa.Text()))
    op.add_column("jobs", sa.Column("error_code", sa.Text()))
    op.add_column("jobs", sa.Column("details", sa.JSON(none_as_null=True)))
    op.execute("UPDATE jobs SET idempotency_key = NULL WHERE status = 'failed'")
