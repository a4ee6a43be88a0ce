"""What is stored: rows in a database and files in a blob store. The only code that speaks SQL."""

from dataclasses import dataclass

from sqlalchemy import Select, select

from gmie_service.errors import NotFoundError
from gmie_service.registry.blobs import BlobStore
from gmie_service.registry.database import Database
from gmie_service.registry.tables import Table
from gmie_service.settings import Settings


@dataclass(frozen=True)
class Registry:
    database: Database
    blobs: BlobStore

    @classmethod
    def open(cls, settings: Settings, *, must_exist: bool = False) -> "Registry":
        file = settings.data_dir / "gmie.db"
        if must_exist and settings.database_url is None and not file.exists():
            raise NotFoundError(
                f"There is no installation in '{settings.data_dir}'. Name its folder with --data-dir."
            )
        if settings.database_url is None or settings.storage_url is None:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(
            Database(settings.database_url or file),
            BlobStore(settings.storage_url or settings.data_dir / "blobs"),
        )

    def migrate(self) -> None:
        """Bring what is stored up to date. Any number of processes may call this at once."""
        from gmie_service.registry import schema  # Alembic is slow to import

        schema.upgrade(self.database, self.blobs.get)

    def require_store(self) -> None:
        """Refuse a blob store that cannot be this database's: a wrong address, or a disk not mounted."""
        with self.database.read() as session:
            has_blobs = any(session.execute(query.limit(1)).first() for query in blob_references())
        if has_blobs:
            self.blobs.require_files()


def blob_references() -> list[Select[str, str]]:
    """A query for the keys and checksums in each table whose rows refer to blobs."""
    return [
        select(table.c.blob_key, table.c.checksum).where(table.c.blob_key.is_not(None))
        for table in Table.metadata.tables.values()
        if "blob_key" in table.c and "checksum" in table.c
    ]
