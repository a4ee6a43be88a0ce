"""A backup is one ZIP: `gmie.json`, JSON lines for each table, and the blobs that the rows refer to.

It does not depend on the kind of database or blob store, so restoring it is also the way to move.
"""

import base64
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import LargeBinary, Table, delete, insert, select, text
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError, DamagedError, InvalidError
from gmie_service.registry import Registry, tables
from gmie_service.registry.blobs import checksum, is_blob_key

FORMAT = 1
HEADER = "gmie.json"
ROWS_AT_ONCE = 200

#: Wraps the list of blobs, to show progress.
Track = Callable[[list[tuple[str, str]]], Iterable[tuple[str, str]]]


def _tables() -> list[Table]:
    """Parents first. Garbage belongs to the blob store that it is in."""
    return [table for table in tables.Table.metadata.sorted_tables if table is not tables.Garbage.__table__]


def _blobs(session: Session) -> list[tuple[str, str]]:
    """Key and checksum."""
    queries = (
        select(kind.blob_key, kind.checksum).where(kind.blob_key.is_not(None))
        for kind in (tables.Image, tables.Version)
    )
    return [(str(key), str(digest)) for query in queries for key, digest in session.execute(query)]


def _revision(session: Session) -> str:
    return session.scalars(text("SELECT version_num FROM alembic_version")).one()


def back_up(registry: Registry, target: Path, track: Track = iter) -> list[str]:
    """Safe while the service runs. Returns the blobs that are damaged in the store, and so left out."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with registry.database.read() as session:
            revision, blobs = _revision(session), _blobs(session)
            for table in _tables():
                with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as lines:
                    for row in session.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)):
                        lines.write(json.dumps(row._asdict(), default=_base64).encode() + b"\n")
        damaged = []
        for key, digest in track(blobs):
            try:
                archive.writestr(f"blobs/{key}", registry.blobs.get(key, digest), zipfile.ZIP_STORED)
            except DamagedError:
                damaged.append(key)
        if damaged:
            with registry.database.read() as session:
                if not {key for key, _ in _blobs(session)}.issuperset(damaged):
                    raise ConflictError("Images or weights were deleted while the backup ran. Run it again.")
        archive.writestr(HEADER, json.dumps({"format": FORMAT, "revision": revision, "damaged": damaged}))
    return damaged


def restore(registry: Registry, source: Path, track: Track = iter) -> None:
    """Into an installation that has been taught nothing. The rows are committed after all blobs."""
    try:
        with zipfile.ZipFile(source) as archive:
            _restore(registry, archive, track)
    except (zipfile.BadZipFile, KeyError, EOFError, zlib.error) as error:
        raise InvalidError(f"'{source}' is not a whole gmie backup: {error}.") from error


def _restore(registry: Registry, archive: zipfile.ZipFile, track: Track) -> None:
    header = json.loads(archive.read(HEADER))
    registry.database.migrate()
    with registry.database.write(patience=None) as session:
        if (header["format"], header["revision"]) != (FORMAT, _revision(session)):
            raise InvalidError("The backup is from a newer gmie. Upgrade gmie, then restore it.")
        if session.scalar(select(tables.Job.id).limit(1)):
            raise ConflictError("This installation has been taught already. Restore into an empty one.")
        session.execute(delete(tables.Project))
        own_keys = set(session.scalars(select(tables.ApiKey.id)))  # they go on working
        for table in _tables():
            rows = (row for row in _rows(archive, table) if row.get("id") not in own_keys)
            while batch := list(islice(rows, ROWS_AT_ONCE)):
                session.execute(insert(table), batch)
        for key, digest in track([blob for blob in _blobs(session) if blob[0] not in header["damaged"]]):
            data = archive.read(f"blobs/{key}")
            if not is_blob_key(key) or checksum(data) != digest:
                raise zipfile.BadZipFile(f"{key} is damaged")
            registry.blobs.put(key, data)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _rows(archive: zipfile.ZipFile, table: Table) -> Iterator[dict[str, Any]]:
    binary = [column.name for column in table.columns if isinstance(column.type, LargeBinary)]
    with archive.open(f"tables/{table.name}.jsonl") as lines:
        for row in map(json.loads, lines):
            yield row | {name: base64.b64decode(row[name]) for name in binary}
