"""What all kinds of archive share: an entry, the limits, and how damage is reported."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gmie_service.errors import InvalidError, TooLargeError

#: The names of all entries are held in memory. Real ones take about 100 bytes each in a ZIP's list.
LISTING_BYTES_PER_ENTRY = 300
CHUNK_BYTES = 1 << 20
#: How the archive and compression libraries report bad data.
DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    IndexError,
    NotImplementedError,
    OSError,
    OverflowError,
    RecursionError,
    ValueError,
)


class Entry(NamedTuple):
    #: Bytes, if the archive does not say how the name is encoded.
    name: str | bytes
    size: int
    #: Gives the first so many bytes. It can be called once, and only before the next entry is asked for.
    read: Callable[[int], bytes]
    is_folder: bool = False
    is_link: bool = False


class DamagedEntryError(Exception):
    """One entry cannot be unpacked. The others may be whole."""


@contextmanager
def naming_damage() -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise InvalidError(f"The archive cannot be read ({error}). Make it again and resend it.") from error


def too_many_entries(limit: int) -> TooLargeError:
    return TooLargeError(f"The archive has more than {limit:,} entries. Split it into several.")


def too_much_unpacked(limit: int) -> TooLargeError:
    return TooLargeError(f"The archive unpacks to more than {limit:,} bytes. Split it into several.")
