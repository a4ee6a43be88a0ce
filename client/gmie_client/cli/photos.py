"""Finding the photos among the files and folders that a user names."""

import mimetypes
from collections.abc import Iterable
from pathlib import Path

from gmie_client.cli.terminal import UsageError, warn
from gmie_client.uploads import files_under

SYSTEM_FILES = {"thumbs.db", "desktop.ini"}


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
