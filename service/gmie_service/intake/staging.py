"""Checks uploaded images one at a time and writes them to a provisional folder of the blob store."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gmie_core.vision.decoding import ImageError, ImageTooLargeError, decode_image
from gmie_service.errors import InvalidError, ServiceError, TooLargeError
from gmie_service.registry import Registry, garbage
from gmie_service.registry.blobs import BlobWriter, checksum, new_upload_folder
from gmie_service.registry.plans import StoredFile

#: Checking needs every byte of an image read, but no detail.
CHECK_SIZE = 32


def printable(text: str) -> str:
    return re.sub("[\x00-\x1f\x7f\ud800-\udfff]", "\ufffd", text)


def clean_filename(filename: str | None) -> str:
    """A name for messages and lists. It never becomes a path."""
    return printable(filename or "unnamed")[-255:]


def refusal(filename: str | None, error: ImageError, file_index: int | None = None) -> ServiceError:
    """`file_index` is the file's place among those sent, from 0."""
    kind = TooLargeError if isinstance(error, ImageTooLargeError) else InvalidError
    subject = "The image" if filename is None else f"'{filename}'"
    return kind(
        f"{subject} cannot be used: {error}.", code="bad_image", filename=filename, file_index=file_index
    )


def too_many_bytes(size: int, limit: int) -> ImageTooLargeError:
    return ImageTooLargeError(f"it has {size:,} bytes, and the limit for one image is {limit:,}")


class Stage:
    def __init__(self, writer: BlobWriter, folder: str) -> None:
        self.folder = folder
        self._writer = writer
        self._count = 0

    def add(self, filename: str, data: bytes) -> StoredFile:
        """Raises ImageError unless the whole image decodes."""
        decode_image(data, CHECK_SIZE)
        self._count += 1
        file = StoredFile(filename, f"{self.folder}/{self._count}", checksum(data), len(data))
        self._writer.put(file.blob_key, data)
        return file

    def flush(self) -> None:
        self._writer.flush()


@contextmanager
def staging(registry: Registry, project_id: str) -> Iterator[Stage]:
    """Nothing that is staged remains, unless `teaching.teach` commits it inside the block."""
    folder = new_upload_folder(project_id)
    with garbage.provisional(registry, folder), BlobWriter(registry.blobs) as writer:
        yield Stage(writer, folder)
