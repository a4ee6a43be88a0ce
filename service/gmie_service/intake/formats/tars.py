"""Tar archives: plain, or packed with gzip, bzip2 or xz."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, BinaryIO, cast

from gmie_core.data.text import is_garbled
from gmie_service.intake.formats.entries import CHUNK_BYTES, Entry, naming_damage, too_much_unpacked
from gmie_service.settings import MB, Settings

#: `tarfile` reads an entry's long name and attributes whole.
MAX_HEADER_BYTES = 64 * 1024
#: `xz -9` needs 65 MB.
MAX_XZ_MEMORY = 140 * MB


class _Xz(io.RawIOBase):
    """As `lzma.open`, which cannot be given a limit on memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._stream = lzma.LZMADecompressor(memlimit=MAX_XZ_MEMORY)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._stream.eof:
            packed = self._file.read(CHUNK_BYTES) if self._stream.needs_input else b""
            if self._stream.needs_input and not packed:
                raise EOFError("it is cut off")
            data = self._stream.decompress(packed, len(buffer))
        buffer[: len(data)] = data
        return len(data)


_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lambda file: io.BufferedReader(_Xz(file)),
}


def is_tar(start: bytes) -> bool:
    return start.startswith(tuple(_UNPACKERS)) or start[257:262] == b"ustar"


class _Bounded:
    """The unpacked stream as `tarfile` sees it: forwards only, and within the limits."""

    def __init__(self, stream: IO[bytes], limit: int) -> None:
        self._stream, self._limit, self._position = stream, limit, 0
        #: How much may still be read. What is skipped does not count, since it takes no memory.
        self.allowance = MAX_HEADER_BYTES
        self.last_block = b""

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.allowance:
            raise tarfile.ReadError("an entry's header is too long")
        self.allowance -= size
        data = self._next(size)
        self.last_block = data if size == tarfile.BLOCKSIZE else b""
        return data

    def seek(self, position: int, whence: int = os.SEEK_SET) -> int:
        if position < self._position:
            raise tarfile.ReadError("its entries overlap")
        while self._position < position and self._next(min(CHUNK_BYTES, position - self._position)):
            pass
        return self._position

    def finish(self) -> None:
        """`tarfile` takes a damaged header for the end, and the checksum comes only after the end."""
        if self.last_block != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it is cut off or damaged")
        while rest := self._next(CHUNK_BYTES):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("it goes on after its end")

    def _next(self, size: int) -> bytes:
        data = self._stream.read(size)
        self._position += len(data)
        if self._position > self._limit:
            raise too_much_unpacked(self._limit)
        return data


class Tar:
    def __init__(self, file: BinaryIO, settings: Settings) -> None:
        self._file, self._limit = file, settings.max_archive_bytes

    def __iter__(self) -> Iterator[Entry]:
        self._file.seek(0)
        start = self._file.read(8)
        self._file.seek(0)
        unpack = next((each for magic, each in _UNPACKERS.items() if start.startswith(magic)), None)
        stream = _Bounded(unpack(self._file) if unpack else self._file, self._limit)
        with naming_damage():
            archive = tarfile.TarFile(fileobj=cast(IO[bytes], stream), encoding="utf-8")
            while member := archive.next():
                # It would keep every entry, and hand each global attribute on to all later ones.
                archive.members.clear()  # type: ignore[attr-defined]
                archive.pax_headers = {}
                if member.size < 0:
                    raise tarfile.ReadError("an entry has a negative size")
                name = (
                    member.name.encode(errors="surrogateescape") if is_garbled(member.name) else member.name
                )
                read = partial(_read, archive, member, stream)
                yield Entry(name, member.size, read, member.isdir(), not member.isreg())
                stream.allowance = MAX_HEADER_BYTES
            stream.finish()


def _read(archive: tarfile.TarFile, member: tarfile.TarInfo, stream: _Bounded, count: int) -> bytes:
    stream.allowance = member.size
    with naming_damage():
        return cast(IO[bytes], archive.extractfile(member)).read(min(count, member.size))
