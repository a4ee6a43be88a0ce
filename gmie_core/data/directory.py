"""Lists a folder on disk for the reader."""

import os
from collections.abc import Iterator
from pathlib import Path

from gmie_core.data.listing import FilePath, Listing, Text, suffix
from gmie_core.data.names import IMAGE_SUFFIXES, is_system_file
from gmie_core.vision.decoding import SIGNATURE_BYTES, image_format


def list_directory(root: Path) -> Listing:
    """Hidden files are left out, and links are followed. A file named like an image is not opened."""
    listing = Listing()
    for path in _walk(root, (), frozenset()):
        if suffix(path) in IMAGE_SUFFIXES:
            listing.images.append(path)
            continue
        with root.joinpath(*path).open("rb") as file:
            if image_format(file.read(SIGNATURE_BYTES)):
                listing.images.append(path)
                continue
            listing.others.append(path)
            size = file.seek(0, os.SEEK_END)
            if count := listing.bytes_to_keep(path, size):
                file.seek(0)
                listing.texts[path] = Text(file.read(count), count == size)
    return listing


def _walk(folder: Path, inside: FilePath, ancestors: frozenset[Path]) -> Iterator[FilePath]:
    if (real := folder.resolve()) in ancestors:
        return
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(".")]
    for entry in entries:
        if is_system_file((entry.name,)):
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, (*inside, entry.name), ancestors | {real})
        elif entry.is_file():
            yield (*inside, entry.name)
