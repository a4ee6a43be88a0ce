"""Writing a private file that appears whole or not at all."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """On Linux it has no name until it is whole, so not even a kill leaves anything.

    Where the file system cannot do that, it is `NAME.partial` meanwhile, which the next try takes over.
    """
    unnamed = None
    with suppress(AttributeError, OSError):
        unnamed = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
    with _partial(path) if unnamed is None else _unnamed(unnamed, path) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _unnamed(descriptor: int, path: Path) -> Iterator[BinaryIO]:
    with os.fdopen(descriptor, "wb") as file:
        yield file
        # Only with a `src_dir_fd` does Python follow the link. An absolute path ignores its value.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


@contextmanager
def _partial(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f"{path.name}.partial")
    with os.fdopen(os.open(partial, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600), "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            file.truncate()
            yield file
        except BaseException:
            partial.unlink()
            raise
        partial.rename(path)
