"""Writes a project's images as a ZIP that `stage_archive` reads back without loss.

The folders are for people and other tools. Their names may have been changed to suit a file system, so the
label file and the list of classes hold the true ones.
"""

import io
import json
import time
import zipfile
from collections import Counter
from collections.abc import Iterator

import structlog

from gmie_client.spreadsheets import to_csv
from gmie_core.data.listing import CLASSES_FILE, stem, suffix
from gmie_core.data.names import IMAGE_SUFFIXES, key, portable_name
from gmie_core.vision.decoding import image_format
from gmie_service.errors import DamagedError
from gmie_service.registry.blobs import BlobStore
from gmie_service.registry.dataset import Dataset

SPLITS = {"shot": "train", "test": "test", "negative": "negative"}
CHUNK_BYTES = 1 << 20

log = structlog.get_logger(__name__)


class _Sink(io.BytesIO):
    """It claims that it cannot seek, so `zipfile` never goes back to what has been sent."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def drain(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


class _Names:
    """Hands out names that differ also on a file system that ignores case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def claim(self, start: str, ending: str = "") -> str:
        name = wanted = start + ending
        while key(name) in self._taken:
            self._repeats[key(wanted)] += 1
            name = f"{start} ({self._repeats[key(wanted)] + 1}){ending}"
        self._taken.add(key(name))
        return name


def zip_dataset(dataset: Dataset, blobs: BlobStore) -> Iterator[bytes]:
    """The archive in pieces, each made when it is asked for."""
    sink, now, unsent = _Sink(), time.gmtime()[:6], 0
    with zipfile.ZipFile(sink, "w") as archive:
        for name, data in _files(dataset, blobs):
            entry = zipfile.ZipInfo(name, now)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data)
            if (unsent := unsent + len(data)) >= CHUNK_BYTES:
                yield sink.drain()
                unsent = 0
    yield sink.drain()


def _files(dataset: Dataset, blobs: BlobStore) -> Iterator[tuple[str, bytes]]:
    folder_names, paths = _Names(), _Names()
    unchanged_first = sorted(dataset.classes, key=lambda name: portable_name(name) != name)
    folders = {name: folder_names.claim(portable_name(name)) for name in unchanged_first}
    rows, missing = [], []
    for file, role, name, *_ in dataset.examples:
        data = b""
        try:
            data = blobs.get(file.blob_key, file.checksum)
        except DamagedError as error:  # or it was deleted since the download began
            log.warning("image left out of a data set", blob=file.blob_key, error=str(error))
            missing.append(f"'{file.filename}' is not in this archive: {error}.\n")
        folder = SPLITS[role] if name is None else f"{SPLITS[role]}/{folders[name]}"
        start, ending = _file_name(file.filename, data)
        path = paths.claim(f"{folder}/{start}", ending)
        rows.append((path, name or "", SPLITS[role], file.filename))
        if data:
            yield path, data
    yield "labels.csv", to_csv(("file", "label", "split", "original_name"), rows)
    classes = [{"name": name, **details._asdict()} for name, details in dataset.classes.items()]
    yield CLASSES_FILE, json.dumps(classes, ensure_ascii=False, indent=2).encode()
    if missing:
        yield "NOTICE-missing-images.txt", "".join(missing).encode()


def _file_name(filename: str, data: bytes) -> tuple[str, str]:
    """Its stem and its suffix, which is always an image's."""
    path = (portable_name(filename.rpartition("/")[2]),)
    if suffix(path) in IMAGE_SUFFIXES:
        return stem(path), path[0].removeprefix(stem(path))
    return path[0], f".{(image_format(data) or 'jpeg').lower()}"
