"""Connections, transactions and the clock, alike on SQLite and PostgreSQL."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Delete, Double, Engine, Update, create_engine, event, make_url, text
from sqlalchemy.exc import DBAPIError, OperationalError, TimeoutError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.pool import StaticPool
from sqlalchemy.sql.functions import FunctionElement

from gmie_service.errors import DiskFullError, InvalidError, OutageError

Item = TypeVar("Item")

PATIENCE_SECONDS = 20
BUSY_SECONDS = 60
ALTER_LOCK = 0x676D6965
#: How long `scrub` holds up writers while it waits for readers.
SCRUB_SECONDS = 1
POSTGRESQL_DISK_FULL = "53100"
POSTGRESQL_LIMIT_EXCEEDED = "54"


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


def changed(session: Session, statement: Update | Delete) -> int:
    """How many rows the statement matched. SQLite before 3.35 cannot send the rows themselves back."""
    session.flush()
    return session.connection().execute(statement).rowcount


class Database:
    def __init__(self, location: str | Path | sqlite3.Connection) -> None:
        """A URL, the path of an SQLite file, or the one connection to a temporary database."""
        if isinstance(location, sqlite3.Connection):
            self.engine = _sqlite_engine("sqlite://", creator=lambda: location, poolclass=StaticPool)
        else:
            url = (
                make_url(location)
                if isinstance(location, str)
                else URL.create("sqlite", database=str(location))
            )
            self.engine = (
                _sqlite_engine(url, pool_size=8, max_overflow=-1)
                if url.get_backend_name() == "sqlite"
                else _postgresql_engine(url)
            )
        self.is_sqlite = self.engine.dialect.name == "sqlite"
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

    @contextmanager
    def alter(self) -> Iterator[Connection]:
        """One transaction that may change the tables. Only one process at a time gets it.

        SQLite alters a table by dropping it, which with foreign keys on would delete its children's rows.
        """
        with _naming_outages(), self._writer.connect() as connection:
            if self.is_sqlite:
                with _pragma(connection, "foreign_keys", "OFF", "ON"), connection.begin():
                    yield connection
            else:
                with connection.begin():
                    connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": ALTER_LOCK})
                    yield connection

    def scrub(self) -> bool:
        """Empty SQLite's log, where deleted rows live on. False while a long read still needs it."""
        if not self.is_sqlite:
            return True
        with (
            _naming_outages(),
            self.engine.connect().execution_options(begin="") as connection,
            _pragma(connection, "busy_timeout", 1000 * SCRUB_SECONDS, 1000 * BUSY_SECONDS),
        ):
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()


@contextmanager
def _pragma(connection: Connection, name: str, value: object, afterwards: object) -> Iterator[None]:
    """Through the driver, since a pragma must not be inside a transaction."""
    with closing(connection.connection.cursor()) as cursor:
        cursor.execute(f"PRAGMA {name}={value}")
        try:
            yield
        finally:
            if not connection.invalidated:
                cursor.execute(f"PRAGMA {name}={afterwards}")


@contextmanager
def _naming_outages() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, TimeoutError) as error:
        if not (isinstance(error, OperationalError | TimeoutError) or error.connection_invalidated):
            raise
        cause = getattr(error, "orig", None)
        code, state = getattr(cause, "sqlite_errorcode", None), getattr(cause, "sqlstate", None) or ""
        if code == sqlite3.SQLITE_ERROR or state.startswith(POSTGRESQL_LIMIT_EXCEEDED):
            raise  # the statement is at fault, and waiting will not mend it
        if code == sqlite3.SQLITE_FULL or state == POSTGRESQL_DISK_FULL:
            raise DiskFullError("The database's disk is full. Free some space.") from error
        raise OutageError("The database does not answer. Try again shortly.") from error


def _compact_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _postgresql_engine(url: URL) -> Engine:
    if "@" in (url.host or ""):  # the driver's own error would show the rest of the password
        raise InvalidError(
            "In GMIE_DATABASE_URL, write an @ in the password as %40, or set PGPASSWORD instead."
        )
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        json_serializer=_compact_json,
        hide_parameters=True,
        connect_args={
            "connect_timeout": 5,
            "keepalives_idle": 15,
            "tcp_user_timeout": 30_000,
            # Behind PgBouncer the next transaction may get a server that never saw the prepared statement.
            "prepare_threshold": None,
        },
    )


def _sqlite_engine(url: URL | str, **pool: Any) -> Engine:
    engine = create_engine(
        url,
        **pool,
        json_serializer=_compact_json,
        hide_parameters=True,
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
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
