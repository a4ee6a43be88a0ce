"""Connections, transactions, the clock and migrations, alike on SQLite and PostgreSQL."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Double, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import DBAPIError, OperationalError, TimeoutError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.functions import FunctionElement

from gmie_service.errors import DiskFullError, OutageError, UnavailableError

Item = TypeVar("Item")

MIGRATIONS = Path(__file__).parent / "migrations"
PATIENCE_SECONDS = 20
MIGRATION_LOCK = 0x676D6965


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock: the one clock that all machines share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_on_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _now_on_postgresql(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS double precision)"


def in_chunks(items: Sequence[Item], size: int = 5000) -> Iterator[Sequence[Item]]:
    """Slices that fit the limit on a statement's parameters."""
    for start in range(0, len(items), size):
        yield items[start : start + size]


class Database:
    def __init__(self, location: str | Path) -> None:
        url = (
            make_url(location) if isinstance(location, str) else URL.create("sqlite", database=str(location))
        )
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgresql_engine(url)
        self._writer = self.engine.execution_options(begin="BEGIN IMMEDIATE")
        self._reader = (
            self.engine
            if self.is_sqlite
            else self.engine.execution_options(isolation_level="REPEATABLE READ")
        )

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent snapshot. Rows stay readable after it ends."""
        with _naming_outages(), Session(self._reader) as session:
            yield session

    @contextmanager
    def write(self, *, patience: float | None = PATIENCE_SECONDS) -> Iterator[Session]:
        """One transaction, committed unless the block raises.

        PostgreSQL ends it after `patience` seconds of silence, so a frozen process holds no lock for good.
        """
        with _naming_outages(), Session(self._writer, expire_on_commit=False) as session, session.begin():
            if patience and not self.is_sqlite:
                session.execute(
                    text(f"SET LOCAL idle_in_transaction_session_timeout = {1000 * patience:.0f}")
                )
            yield session

    def migrate(self) -> None:
        """Bring the tables up to date. Any number of processes may call this at once."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        with self.write(patience=None) as session:
            if not self.is_sqlite:
                session.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": MIGRATION_LOCK})
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise UnavailableError(
                    f"The database is from a newer gmie ({error}). Upgrade gmie."
                ) from error


@contextmanager
def _naming_outages() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, TimeoutError) as error:
        if not (isinstance(error, OperationalError | TimeoutError) or error.connection_invalidated):
            raise
        if "disk is full" in str(error) or "No space left" in str(error):
            raise DiskFullError("The database's disk is full. Free some space.") from error
        raise OutageError("The database does not answer. Try again shortly.") from error


def _compact_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _postgresql_engine(url: URL) -> Engine:
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        json_serializer=_compact_json,
        hide_parameters=True,
        connect_args={
            "connect_timeout": 5,
            "keepalives_idle": 15,
            "tcp_user_timeout": 30_000,
        },
    )


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(
        url,
        pool_size=8,
        max_overflow=-1,
        json_serializer=_compact_json,
        hide_parameters=True,
        connect_args={"timeout": 60, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    # In WAL mode a transaction that reads and then writes fails at once, so writers lock from the start.
    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql(connection.get_execution_options().get("begin", "BEGIN"))

    return engine
