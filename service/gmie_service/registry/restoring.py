"""Fills an installation from a backup of this release or of any earlier one.

The rows are loaded into a scratch database at the backup's own revision, and migrated there just as they
would have been in place. The installation gets the blobs first, and then all rows in one transaction.
"""

import base64
import json
import sqlite3
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, LargeBinary, MetaData, Table, delete, insert, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from gmie_service.errors import ConflictError, DamagedError, InvalidError
from gmie_service.registry import Registry, garbage, jobs, schema, tables
from gmie_service.registry.backup import FORMAT, HEADER, ROWS_AT_ONCE, Track, backed_up, checksums
from gmie_service.registry.blobs import PROJECTS, BlobStore, BlobWriter, checksum, is_blob_key
from gmie_service.registry.database import Database


class _Backup:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        with _naming_damage(archive.filename):
            header = json.loads(archive.read(HEADER))
            if header["format"] != FORMAT or header["revision"] not in schema.revisions():
                raise InvalidError("The backup is from a newer gmie. Upgrade gmie, then restore it.")
            self.revision: str = header["revision"]
            #: What was damaged already when the backup was made.
            self.damaged = frozenset[str](header["damaged"])

    def blob(self, key: str, expected_checksum: str) -> bytes:
        if key in self.damaged:
            raise DamagedError("its stored file is missing")
        with _naming_damage(self._archive.filename):
            data = self._archive.read(f"blobs/{key}")
            if not is_blob_key(key) or checksum(data) != expected_checksum:
                raise zipfile.BadZipFile(f"{key} is damaged")
        return data

    def load_into(self, scratch: Database) -> None:
        schema.upgrade(scratch, self.blob, self.revision)
        with _naming_damage(self._archive.filename), scratch.write() as session:
            metadata = MetaData()
            metadata.reflect(session.connection())
            for table in backed_up(metadata):
                for column in table.columns:
                    if isinstance(column.type, JSON):
                        column.type.none_as_null = bool(column.nullable)
                _insert(session, table, self._rows(table))
        schema.upgrade(scratch, self.blob)

    def _rows(self, table: Table) -> Iterator[dict[str, Any]]:
        binary = [column.name for column in table.columns if isinstance(column.type, LargeBinary)]
        with self._archive.open(f"tables/{table.name}.jsonl") as lines:
            for row in map(json.loads, lines):
                yield row | {name: base64.b64decode(row[name]) for name in binary if row[name] is not None}


def restore(registry: Registry, source: Path, track: Track = iter) -> list[str]:
    """Into an installation that has been taught nothing. Returns the blobs that the backup had left out."""
    with _naming_damage(source):
        archive = zipfile.ZipFile(source)
    # A database without a name is a temporary file that no crash can leave behind.
    with archive, closing(sqlite3.connect("", isolation_level=None)) as connection:
        backup, scratch = _Backup(archive), Database(connection)
        registry.migrate()
        with registry.database.read() as session:
            _require_untaught(session)
        backup.load_into(scratch)
        with scratch.read() as rows:
            wanted = {key: digest for key, digest in checksums(rows).items() if key not in backup.damaged}
            added = _keys_to_add(registry, wanted)
            with garbage.provisional(registry, *added), BlobWriter(registry.blobs) as writer:
                for key in track(list(wanted)):
                    data = backup.blob(key, wanted[key])
                    if key in added or not _is_whole(registry.blobs, key, wanted[key]):
                        writer.put(key, data)
                writer.flush()
                with registry.database.write(patience=None) as session:
                    _replace_rows(session, rows)
                    garbage.keep(session, *added)
    return sorted(backup.damaged)


def _keys_to_add(registry: Registry, keys: Collection[str]) -> set[str]:
    """A failed restore removes only these: the store may be that of the installation which is being moved."""
    garbage.collect(registry)  # the erasing of a project may still be due, and would take the restored files
    with registry.database.read() as session:
        left_by_a_crash = set(session.scalars(select(tables.Garbage.blob_key)))
    return set(keys) - (registry.blobs.keys(PROJECTS) - left_by_a_crash)


def _is_whole(blobs: BlobStore, key: str, expected_checksum: str) -> bool:
    try:
        blobs.get(key, expected_checksum)
    except DamagedError:
        return False
    return True


def _require_untaught(session: Session) -> None:
    if session.scalar(select(tables.Job.id).limit(1)):
        raise ConflictError("This installation has been taught already. Restore into an empty one.")


def _replace_rows(session: Session, source: Session) -> None:
    session.execute(select(tables.Project.id).with_for_update())
    _require_untaught(session)
    session.execute(delete(tables.Project))
    own_keys = set(session.scalars(select(tables.ApiKey.id)))  # they go on working
    for table in backed_up():
        rows = (
            row._asdict() for row in source.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE))
        )
        _insert(session, table, (row for row in rows if row.get("id") not in own_keys))
    dry_runs = select(tables.Job).where(tables.Job.dry_run, tables.Job.status.in_(jobs.UNFINISHED))
    for job in session.scalars(dry_runs).all():
        error = "A backup does not hold a dry run's images. Send it again."
        jobs.finish(session, job, error=error, code="cancelled")


def _insert(session: Session, table: Table, rows: Iterator[dict[str, Any]]) -> None:
    while batch := list(islice(rows, ROWS_AT_ONCE)):
        session.execute(insert(table), batch)


@contextmanager
def _naming_damage(source: object) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise InvalidError(f"'{source}' is not a whole gmie backup: {error}.") from error
    except IntegrityError as error:
        raise InvalidError(
            f"'{source}' is not a whole gmie backup: its tables do not fit together."
        ) from error
