"""Archives that `zipfile` and `tarfile` do not write by themselves."""

import io
import struct
import tarfile
import zipfile
import zlib
from functools import partial

import inflate64

from tests.support.pictures import zipped


def tarred(files, packing="", **options):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode=f"w:{packing}", **options) as writer:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            writer.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def deflated64(files):
    """The packed bytes are stored, and the list of entries then says what they are."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, data in files.items():
            packer = inflate64.Deflater()
            writer.writestr(name, packer.deflate(data) + packer.flush())
            entry = writer.getinfo(name)
            entry.compress_type, entry.file_size, entry.CRC = 9, len(data), zlib.crc32(data)
    return archive.getvalue()


def unflagged(name, encoding, data, unicode_path=None):
    """A ZIP whose one name is in `encoding` and does not say so, as macOS and Windows write them."""
    raw = name.encode(encoding)
    entry = zipfile.ZipInfo("x" * len(raw))
    if unicode_path:
        field = struct.pack("<BI", 1, zlib.crc32(raw)) + unicode_path.encode()
        entry.extra = struct.pack("<HH", 0x7075, len(field)) + field
    return zipped({entry: data}).replace(b"x" * len(raw), raw)


PACKERS = {
    "zip": zipped,
    "deflate64": deflated64,
    "tar": tarred,
    "tar.gz": partial(tarred, packing="gz"),
    "tar.bz2": partial(tarred, packing="bz2"),
    "tar.xz": partial(tarred, packing="xz", preset=0),
}
