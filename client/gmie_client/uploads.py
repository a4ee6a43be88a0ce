"""Files as request bodies, read piece by piece so that memory and open files stay bounded."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo

ImageSource = str | os.PathLike[str] | bytes | tuple[str, bytes]
"""A path, an encoded image, or a file name with an encoded image."""
ImageSources = ImageSource | Iterable[ImageSource]
Folder = str | os.PathLike[str]
Part = tuple[str, tuple[str, bytes | io.RawIOBase]]

CHUNK_BYTES = 1 << 20


def printable(name: str) -> str:
    """A file name as valid Unicode: bytes that the file system's encoding cannot read become U+FFFD."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def files_under(folder: Path) -> Iterator[Path]:
    """Every file in `folder` and below, in a stable order. Hidden ones are left out; links are followed."""

    def walk(current: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
        real = current.resolve()
        if real in ancestors:
            return
        for path in sorted(current.iterdir()):
            if path.name.startswith("."):
                continue
            if path.is_dir():
                yield from walk(path, ancestors | {real})
            elif path.is_file():
                yield path

    return walk(folder, frozenset())


def folder_name(folder: Path) -> str:
    """The name that the user knows `folder` by, also when it is `.` or a link."""
    return printable(Path(os.path.abspath(folder)).name)  # noqa: PTH100 (resolve() would follow links)


class FileOnDemand(io.RawIOBase):
    """A file that is open only during a read. A request may hold more files than a process may open."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._size = path.stat().st_size
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._position)
            data = file.read(size)
        self._position += len(data)
        return data


class _Sink(io.RawIOBase):
    """Takes what ZipFile writes. It cannot seek, so ZipFile never goes back to patch a header."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._written += data
        return len(data)

    def drain(self) -> Iterator[bytes]:
        if self._written:
            yield bytes(self._written)
            self._written.clear()


class ZippedFolders(io.RawIOBase):
    """An uncompressed ZIP of folders, each under its own name, that is made while it is read."""

    def __init__(self, folders: Sequence[Path]) -> None:
        """A file among the folders goes in as it is."""
        self._entries = []
        for folder in folders:
            for path in files_under(folder) if folder.is_dir() else [folder]:
                name = PurePosixPath(folder_name(folder), *path.relative_to(folder).parts)
                self._entries.append((printable(str(name)), path))
        self._chunks = self._write()

    def _write(self) -> Iterator[bytes]:
        sink = _Sink()
        with ZipFile(sink, "w") as archive:
            for name, path in self._entries:
                entry = ZipInfo(name)
                entry.file_size = path.stat().st_size
                with path.open("rb") as source, archive.open(entry, "w") as target:
                    for chunk in iter(partial(source.read, CHUNK_BYTES), b""):
                        target.write(chunk)
                        yield from sink.drain()
        yield from sink.drain()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Only rewinds, for a retry. The length is not known beforehand."""
        if (offset, whence) != (0, os.SEEK_SET):
            raise io.UnsupportedOperation("A ZIP that is being made can only be rewound.")
        self._chunks = self._write()
        return 0

    def read(self, size: int = -1) -> bytes:
        """The next piece, whatever its size; empty at the end."""
        return next(self._chunks, b"")


def file_parts(field: str, sources: ImageSources) -> list[Part]:
    """The multipart entries of `field`, for one file or several."""
    parts: list[Part] = []
    for number, source in enumerate(_as_list(sources), start=1):
        if isinstance(source, tuple):
            parts.append((field, source))
        elif isinstance(source, bytes):
            parts.append((field, (f"image-{number}", source)))
        else:
            path = Path(source)
            parts.append((field, (printable(path.name), FileOnDemand(path))))
    return parts


def folders_part(folders: Iterable[Folder | Iterable[Folder]]) -> Part:
    """The multipart entry `archive`, for folders that are given one by one or in lists."""
    paths = [
        Path(folder)
        for each in folders
        for folder in ([each] if isinstance(each, str | os.PathLike) else each)
    ]
    return "archive", ("folders.zip", ZippedFolders(paths))


def _as_list(sources: ImageSources) -> Iterable[ImageSource]:
    match sources:
        case str() | os.PathLike() | bytes():
            return [sources]
        case tuple((str(name), bytes(data))):
            return [(name, data)]
    return sources
