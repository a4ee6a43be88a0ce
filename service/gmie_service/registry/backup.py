"""A backup is one ZIP: `gmie.json`, JSON lines for each table, and the blobs that the rows refer to.

It does not depend on the kind of database or blob store, so restoring it is also the way to move. It holds
every table but those whose `info` says `backed_up: False`, and the blobs of each that has a `blob_key`
and a `checksum`.
"""

import base64
import json
import zipfile
from collections.abc import Callable, Iterable
from typing import BinaryIO

from sqlalchemy import MetaData, Table, select
from sqlalchemy.orm import Session

from gmie_service.errors import DamagedError
from gmie_service.registry import Registry, blob_references, schema, tables

FORMAT = 1
HEADER = "gmie.json"
ROWS_AT_ONCE = 200

#: Wraps the list of the blobs' keys, to show progress.
Track = Callable[[list[str]], Iterable[str]]


def backed_up(metadata: MetaData = tables.Table.metadata) -> list[Table]:
    """Parents first. `metadata` may be that of an earlier release."""
    today = tables.Table.metadata.tables.values()
    left_out = {"alembic_version"} | {table.name for table in today if not table.info.get("backed_up", True)}
    return [table for table in metadata.sorted_tables if table.name not in left_out]


def checksums(session: Session) -> dict[str, str]:
    """Of every blob that a row refers to, by its key."""
    return {key: digest for query in blob_references() for key, digest in session.execute(query)}


def back_up(registry: Registry, target: BinaryIO, track: Track = iter) -> list[str]:
    """Safe while the service runs. Returns the blobs that are damaged in the store, and so left out.

    The blobs go first, and the rows are those of a moment at which all of theirs had been copied.
    """
    tried: set[str] = set()
    unreadable: set[str] = set()

    def copy_new(wanted: dict[str, str], track: Track = iter) -> bool:
        """False if one is not there, which may be because it has just been deleted."""
        before = len(unreadable)
        for key in track([key for key in wanted if key not in tried]):
            tried.add(key)
            try:
                archive.writestr(f"blobs/{key}", registry.blobs.get(key, wanted[key]), zipfile.ZIP_STORED)
            except DamagedError:
                unreadable.add(key)
        return len(unreadable) == before

    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with registry.database.read() as session:
            wanted = checksums(session)
        copy_new(wanted, track)
        while True:
            with registry.database.read() as session:
                wanted = checksums(session)
                if copy_new(wanted):
                    damaged = sorted(unreadable & wanted.keys())
                    _write_rows(archive, session, damaged)
                    return damaged


def _write_rows(archive: zipfile.ZipFile, session: Session, damaged: list[str]) -> None:
    for table in backed_up():
        with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as lines:
            for row in session.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)):
                lines.write(json.dumps(row._asdict(), default=_base64).encode() + b"\n")
    revision = schema.revision_of(session.connection())
    archive.writestr(HEADER, json.dumps({"format": FORMAT, "revision": revision, "damaged": damaged}))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
