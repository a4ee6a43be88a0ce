"""Keeps the blob store and the database in step through crashes.

A blob's key is entered here before it is written, and struck out by the transaction that starts to
refer to it. It is entered again by the transaction that stops. A worker removes what is due.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from gmie_service.errors import OutageError, UnavailableError
from gmie_service.registry import Registry
from gmie_service.registry.database import Now, changed, in_chunks
from gmie_service.registry.tables import Garbage

#: Longer than any upload or job step takes between writing a blob and committing its row.
GRACE_SECONDS = 24 * 3600
BATCH = 500


@contextmanager
def provisional(registry: Registry, *keys: str) -> Iterator[None]:
    """What is written under the keys is removed again unless a committed transaction calls `keep`."""
    registry.require_store()
    with registry.database.write() as session:
        discard(session, keys, after_seconds=GRACE_SECONDS)
    try:
        yield
    finally:
        with suppress(UnavailableError):
            for chunk in in_chunks(keys):
                _remove_unless_kept(registry, chunk)


def _remove_unless_kept(registry: Registry, keys: Sequence[str]) -> None:
    # The rows, not an exception, tell whether the commit happened: its reply can be lost.
    entered = select(Garbage.blob_key).where(Garbage.blob_key.in_(keys))
    with registry.database.read() as session:
        abandoned = session.scalars(entered).all()
    if not abandoned:
        return
    # On SQLite no commit can still be under way, and on a full disk the space is needed for the next write.
    if not registry.database.is_sqlite:
        with registry.database.write() as session:
            session.execute(update(Garbage).where(Garbage.blob_key.in_(keys)).values(due_at=0))
            abandoned = session.scalars(entered).all()
    for key in abandoned:
        registry.blobs.remove(key)
    _strike_out(registry, abandoned)


def keep(session: Session, *keys: str) -> None:
    for chunk in in_chunks(keys):
        pending = delete(Garbage).where(Garbage.blob_key.in_(chunk), Garbage.due_at > Now())
        if changed(session, pending) < len(chunk):
            raise UnavailableError("Storing the files took more than a day. Send fewer at a time.")


def discard(session: Session, keys: Sequence[str], *, after_seconds: float = 0) -> None:
    """Have the blobs removed once this transaction has committed."""
    due_at = session.scalars(select(Now())).one() + after_seconds if after_seconds else 0
    for chunk in in_chunks(sorted(set(keys))):
        session.execute(delete(Garbage).where(Garbage.blob_key.in_(chunk)))
        session.execute(insert(Garbage), [{"blob_key": key, "due_at": due_at} for key in chunk])


def collect(registry: Registry) -> None:
    """Remove every blob that is due, and what the database's log still holds of the rows that named them."""
    due = select(Garbage.blob_key).where(Garbage.due_at <= Now()).order_by(Garbage.due_at).limit(BATCH)
    while True:
        with registry.database.read() as session:
            keys = session.scalars(due).all()
        if not keys:
            return
        registry.require_store()
        if registry.blobs.folder_is_absent():  # the files may come back with their disk, so the keys stay
            registry.database.scrub()
            return
        for done, key in enumerate(keys):
            try:
                registry.blobs.remove(key)
            except OutageError:
                # To the back of the line, so that one blob that cannot go does not keep the others.
                with registry.database.write() as session:
                    session.execute(update(Garbage).filter_by(blob_key=key).values(due_at=Now()))
                if done:
                    _finish(registry, keys[:done])
                raise
        _finish(registry, keys)


def _finish(registry: Registry, keys: Sequence[str]) -> None:
    """The keys stay entered until the log is clean too, so that neither a crash nor a reader skips that."""
    if not registry.database.scrub():
        raise OutageError(
            "Deleted rows stay in the database's log until a long read, such as a backup, ends."
        )
    _strike_out(registry, keys)


def _strike_out(registry: Registry, keys: Sequence[str]) -> None:
    with registry.database.write() as session:
        session.execute(delete(Garbage).where(Garbage.blob_key.in_(keys)))
