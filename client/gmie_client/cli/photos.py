"""Finding the photos among the files and folders that a user names."""

import mimetypes
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from gmie_client.cli.terminal import UsageError, warn
from gmie_client.uploads import files_under

SYSTEM_FILES = {"thumbs.db", "desktop.ini"}
ARCHIVES = (".zip", ".tm", ".tar", ".tgz", ".tbz2", ".txz", ".gz", ".bz2", ".xz", ".7z", ".rar")

Encoding = Annotated[
    str | None,
    typer.Option(help="The code page of names or of a label file, such as cp949, if the service asks."),
]


def the_archive(paths: Sequence[Path]) -> Path | None:
    archives = [path for path in paths if path.suffix.lower() in ARCHIVES and not path.is_dir()]
    if archives and len(paths) > 1:
        raise UsageError("Send an archive alone, with no other file or folder.")
    return archives[0] if archives else None


def files_to_send(paths: Sequence[Path]) -> list[Path]:
    """All that the folders hold, since the service reads label files too."""
    files = [file for path in paths for file in (files_under(path) if path.is_dir() else [path])]
    for folder in filter(Path.is_dir, paths):
        if all(map(is_stray, files_under(folder))):
            raise UsageError(f"'{folder}' holds no photos.")
    return files


def is_stray(path: Path) -> bool:
    """Whether its name says that a file is no photo. The service judges all others by their content."""
    kind = mimetypes.guess_type(f"file{path.suffix}")[0]
    is_other_kind = kind is not None and kind != "application/octet-stream" and not kind.startswith("image/")
    return is_other_kind or path.name.lower() in SYSTEM_FILES


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """The files that are named, and the photos anywhere under the folders that are."""
    photos = []
    for path in paths:
        if not path.is_dir():
            photos.append(path)
            continue
        found = len(photos)
        for file in files_under(path):
            if not is_stray(file):
                photos.append(file)
            elif file.name.lower() not in SYSTEM_FILES:
                warn(f"'{file}' is skipped: it is not an image.")
        if len(photos) == found:
            raise UsageError(f"'{path}' holds no photos.")
    return photos
