"""ZIP archives, packed with Store, Deflate or Deflate64."""

import copy
import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import inflate64

from gmie_service.errors import InvalidError
from gmie_service.intake.formats.entries import (
    DAMAGE,
    LISTING_BYTES_PER_ENTRY,
    DamagedEntryError,
    Entry,
    naming_damage,
    too_many_entries,
    too_much_unpacked,
)
from gmie_service.settings import Settings

DEFLATE64 = 9
ENCRYPTED_FLAG = 0x1
UTF8_FLAG = 0x800
UNICODE_PATH_FIELD = 0x7075
#: `inflate64` cannot limit its output. This much input unpacks to 30 MB at the most.
PIECE_BYTES = 1024


class Zip:
    def __init__(self, file: BinaryIO, settings: Settings) -> None:
        with naming_damage():
            _refuse_long_listing(file, settings.max_archive_entries)
            self._archive = zipfile.ZipFile(file)
        members = self._archive.infolist()
        if sum(member.file_size for member in members) > settings.max_archive_bytes:
            raise too_much_unpacked(settings.max_archive_bytes)
        if sum(member.compress_size for member in members) > file.seek(0, os.SEEK_END):
            raise InvalidError(
                "The archive cannot be read (its entries overlap). Make it again and resend it."
            )
        for member in members:
            if member.flag_bits & ENCRYPTED_FLAG:
                raise InvalidError("The archive is encrypted. Make it without a password.")
            # `zipfile` bounds the memory of no other method.
            if member.file_size and member.compress_type not in (
                zipfile.ZIP_STORED,
                zipfile.ZIP_DEFLATED,
                DEFLATE64,
            ):
                raise InvalidError("The ZIP is packed with a rare method. Make it with Deflate or Store.")
        # `inflate64` never lets go of an object that it was given, so it gets the same one every time.
        self._piece = bytearray(PIECE_BYTES)

    def __iter__(self) -> Iterator[Entry]:
        for member in self._archive.infolist():
            is_folder = member.orig_filename.endswith(("/", "\\")) and not member.file_size
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            yield Entry(_name(member), member.file_size, partial(self._read, member), is_folder, is_link)

    def _read(self, member: zipfile.ZipInfo, count: int) -> bytes:
        try:
            if member.compress_type == DEFLATE64:
                return self._read_deflate64(member, count)
            with self._archive.open(member) as packed:
                # Asking for more than there is makes it check the checksum.
                return packed.read(count + (count >= member.file_size))
        except DAMAGE as error:
            raise DamagedEntryError from error

    def _read_deflate64(self, member: zipfile.ZipInfo, count: int) -> bytes:
        """Windows packs large archives this way. `zipfile` finds the packed bytes, but cannot unpack them."""
        raw = copy.copy(member)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
        del raw.CRC
        inflater, data = inflate64.Inflater(), bytearray()
        with self._archive.open(raw) as packed:
            while len(data) < count and not inflater.eof and (piece := packed.read(PIECE_BYTES)):
                self._piece[:] = piece.ljust(PIECE_BYTES, b"\0")
                data += inflater.inflate(self._piece)
        del data[count:]
        if count >= member.file_size and zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile("the checksum does not match")
        return bytes(data)


def _refuse_long_listing(file: BinaryIO, limit: int) -> None:
    """Before `zipfile` builds an object for every entry. It has no public way to ask."""
    if end := zipfile._EndRecData(file):  # type: ignore[attr-defined]
        entries, size = end[zipfile._ECD_ENTRIES_TOTAL], end[zipfile._ECD_SIZE]  # type: ignore[attr-defined]
        if entries > limit or size > LISTING_BYTES_PER_ENTRY * limit:
            raise too_many_entries(limit)


def _name(member: zipfile.ZipInfo) -> str | bytes:
    """Some programs add the name in Unicode as an extra field, with a checksum of the old one."""
    if member.flag_bits & UTF8_FLAG:
        return member.orig_filename
    raw, extra, at = member.orig_filename.encode("cp437"), member.extra, 0
    while at + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, at)
        field, at = extra[at + 4 : at + 4 + size], at + 4 + size
        if kind == UNICODE_PATH_FIELD and field[:5] == struct.pack("<BI", 1, zlib.crc32(raw)) and field[5:]:
            with naming_damage():
                return field[5:].decode()
    return raw
