"""Images and weights, in a folder or on S3. Keys are made of tokens and numbers, never of users' text."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import fsspec
from fsspec.implementations.local import LocalFileSystem

from gmie_service.errors import DamagedError, DiskFullError, OutageError, is_disk_full
from gmie_service.registry.ids import new_token
from gmie_service.settings import MB

PROJECTS = "projects"
WRITERS = 8
MAX_BYTES_IN_FLIGHT = 64 * MB


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def project_folder(project_id: str) -> str:
    return f"{PROJECTS}/{project_id}"


def new_upload_folder(project_id: str) -> str:
    return f"{project_folder(project_id)}/images/{new_token()}"


def new_weights_key(project_id: str) -> str:
    return f"{project_folder(project_id)}/weights/{new_token()}.safetensors"


def is_blob_key(key: str) -> bool:
    return re.fullmatch(rf"{PROJECTS}(/[0-9a-z]+)+(\.safetensors)?", key) is not None


class BlobStore:
    """A blob is written once, before any row refers to it, so nobody ever reads half of one."""

    def __init__(self, location: str | Path) -> None:
        self._files, root = fsspec.url_to_fs(str(location), use_listings_cache=False)
        self._root = root.rstrip("/")

    def put(self, key: str, data: bytes) -> None:
        with _naming_outages():
            if isinstance(self._files, LocalFileSystem):
                _write_durably(Path(self._root, key), data)
            else:
                self._files.pipe_file(f"{self._root}/{key}", data)

    def get(self, key: str, expected_checksum: str) -> bytes:
        data: bytes | None = None
        with _naming_outages(), suppress(FileNotFoundError):
            data = self._files.cat_file(f"{self._root}/{key}")
        if data is None:
            self.require_files()
            raise DamagedError("its stored file is missing")
        if checksum(data) != expected_checksum:
            raise DamagedError("its stored file is damaged: the checksum does not match")
        return data

    def keys(self, folder: str) -> set[str]:
        with _naming_outages():
            return {
                path.removeprefix(f"{self._root}/") for path in self._files.find(f"{self._root}/{folder}")
            }

    def require_files(self) -> None:
        """Call it when there should be some. A store with none at all is absent, not damaged."""
        with _naming_outages():
            present = self._files.exists(f"{self._root}/{PROJECTS}")
        if not present:
            raise OutageError(
                f"The blob store '{self._root}' is missing or empty. "
                "Check GMIE_STORAGE_URL, and that its disk is mounted or its bucket exists.",
                code="store_missing",
            )

    def folder_is_absent(self) -> bool:
        """Whether a local store has no folder of projects: it is new, or its disk is not mounted."""
        return isinstance(self._files, LocalFileSystem) and not Path(self._root, PROJECTS).exists()

    def remove(self, key: str) -> None:
        """Remove a blob, or a folder with all that it holds."""
        path = f"{self._root}/{key}"
        with _naming_outages():
            while self._files.exists(path):
                with suppress(FileNotFoundError):  # another process removed a file in it first
                    self._files.rm(path, recursive=True)
                    if self._files.exists(path):  # s3fs drops the errors of single keys
                        raise PermissionError(f"it did not delete '{key}'")


class BlobWriter:
    """Writes several blobs at a time, since a write mostly waits for the disk or the network.

    Only `flush` says that all are stored. No write outlasts the `with` block.
    """

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs, self._threads = blobs, ThreadPoolExecutor(WRITERS, "gmie-store")
        self._writes: deque[tuple[Future[None], int]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown()

    def put(self, key: str, data: bytes) -> None:
        self._writes.append((self._threads.submit(self._blobs.put, key, data), len(data)))
        while len(self._writes) > 2 * WRITERS or sum(size for _, size in self._writes) > MAX_BYTES_IN_FLIGHT:
            self._writes.popleft()[0].result()

    def flush(self) -> None:
        while self._writes:
            self._writes.popleft()[0].result()


@contextmanager
def _naming_outages() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each file system has errors of its own
        if is_disk_full(error):
            raise DiskFullError(
                "The disk that holds the images and weights is full. Free some space."
            ) from error
        raise OutageError(f"The blob store cannot be used ({type(error).__name__}: {error}).") from error


def _write_durably(path: Path, data: bytes) -> None:
    """The row that follows must not outlive the file in a power cut."""
    changed_folders = [path.parent]
    while not changed_folders[-1].exists():
        changed_folders.append(changed_folders[-1].parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    for folder in changed_folders:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
