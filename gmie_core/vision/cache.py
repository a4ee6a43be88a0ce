"""The folder for files that can be made again."""

import os
import uuid
from pathlib import Path


def cache_dir() -> Path:
    if folder := os.environ.get("GMIE_CACHE_DIR"):
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gmie"


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the whole file or none, also after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
