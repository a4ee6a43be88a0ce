"""Applies the migrations. One that needs a blob calls `context.config.attributes["read_blob"]`."""

from collections.abc import Callable
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from gmie_service.errors import UnavailableError
from gmie_service.registry.database import Database

MIGRATIONS = Path(__file__).parent / "migrations"

#: From a key and a checksum to the blob. Raises `DamagedError`.
ReadBlob = Callable[[str, str], bytes]


def revisions() -> list[str]:
    """All that this release knows, newest first."""
    return [script.revision for script in ScriptDirectory(MIGRATIONS).walk_revisions()]


def revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def upgrade(database: Database, read_blob: ReadBlob, revision: str | None = None) -> None:
    """To `revision`, or else to the newest, in one transaction."""
    known = revisions()
    revision = revision or known[0]
    with database.alter() as connection:
        present = revision_of(connection)
        if present == revision:
            return
        if present not in (None, *known):
            raise UnavailableError(f"The database is from a newer gmie (revision {present}). Upgrade gmie.")
        config = Config(attributes={"connection": connection, "read_blob": read_blob})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, revision)
        if database.is_sqlite and (orphan := connection.exec_driver_sql("PRAGMA foreign_key_check").first()):
            raise UnavailableError(f"The table '{orphan[0]}' would refer to rows that do not exist.")
