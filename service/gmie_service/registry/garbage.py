"""Keeps the blob store and the database in step through crashes.

A blob's key is entered here before it is written, and struck out by the transaction that starts to
refer to it. It is entered again by the transaction that stops. The sweeper removes what is due.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from gmie_service.errors import UnavailableError
from gmie_service.registry import Registry
from gmie_service.registry.database import Now
from gmie_service.registry.tables import Garbage

#: Longer than any upload or job step takes between writing a blob and committing its row.
GRACE_SECONDS = 24 * 3600


@contextmanager
def provisional(registry: Registry, key: str) -> Iterator[None]:
    """What is written under `key` is removed again unless a committed transaction calls `keep`."""
    with registry.database.write() as session:
        session.add(Garbage(blob_key=key, due_at=Now() + GRACE_SECONDS))
    try:
        yield
    finally:
        # The row, not the exception, tells whether the commit happened: its reply can be lost.
        with suppress(UnavailableError):
            with registry.database.read() as session:
                abandoned = session.get(Garbage, key) is not None
            if abandoned:
                _abandon(registry, key)


def _abandon(registry: Registry, key: str) -> None:
    if registry.database.is_sqlite:
        # No commit can still be under way, and on a full disk the space is needed for the next write.
        registry.blobs.remove(key)
    with registry.database.write() as session:
        if not session.scalar(
            update(Garbage).filter_by(blob_key=key).values(due_at=0).returning(Garbage.blob_key)
        ):
            return
    _remove(registry, [key])


def keep(session: Session, key: str) -> None:
    struck = (
        delete(Garbage).where(Garbage.blob_key == key, Garbage.due_at > Now()).returning(Garbage.blob_key)
    )
    if session.scalar(struck) is None:
        raise UnavailableError("Storing the files took more than a day. Send fewer at a time.")


def discard(session: Session, keys: Sequence[str]) -> None:
    if keys:
        session.execute(insert(Garbage), [{"blob_key": key, "due_at": 0} for key in keys])


def collect(registry: Registry) -> None:
    """Remove every blob that is due."""
    while True:
        with registry.database.read() as session:
            keys = session.scalars(select(Garbage.blob_key).where(Garbage.due_at <= Now()).limit(500)).all()
        if not keys:
            return
        _remove(registry, keys)


def _remove(registry: Registry, keys: Sequence[str]) -> None:
    for key in keys:
        registry.blobs.remove(key)
    with registry.database.write() as session:
        session.execute(delete(Garbage).where(Garbage.blob_key.in_(keys)))
