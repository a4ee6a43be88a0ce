"""Lines and rows of text files as spreadsheets save them."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from gmie_core.data.listing import DataError, NotUnicodeError

DELIMITERS = "\t;,|"
MAX_ROW_CHARACTERS = 1_000_000
_ESCAPED = re.compile(r"'+\s*[=+\-@]")


def _open(data: bytes) -> io.TextIOWrapper:
    """Bytes that are not UTF-8 become lone surrogates, so that they matter only in a cell that is used."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return io.TextIOWrapper(
        io.BytesIO(data),
        "utf-16" if wide else "utf-8-sig",
        "replace" if wide else "surrogateescape",
        newline="",
    )


def recode(data: bytes, encoding: str) -> bytes:
    """From a code page to UTF-8. What is Unicode already, or is not in that code page, stays as it is."""
    has_mark = data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not has_mark and is_garbled(data.decode(errors="surrogateescape")):
        with suppress(LookupError, UnicodeError):
            return data.decode(encoding).encode()
    return data


def is_garbled(cell: str) -> bool:
    return not cell.isascii() and re.search("[\ud800-\udfff]", cell) is not None


def not_unicode(file: str, line: int) -> NotUnicodeError:
    return NotUnicodeError(
        f"Line {line} of '{file}' is not in the encoding UTF-8, so its names would be garbled. "
        "Save the file as UTF-8; in a spreadsheet that is 'CSV UTF-8'."
    )


def lines(data: bytes) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    return ((number, line.strip()) for number, line in enumerate(_open(data), 1) if line.strip())


def rows(
    data: bytes, delimiter: str, file: str, keep_spaces: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with the numbers of their first lines and no empty cells at their ends."""
    text, length, first_line = _open(data), 0, 1

    def bounded_lines() -> Iterator[str]:
        nonlocal length
        while line := text.readline(MAX_ROW_CHARACTERS + 1):
            if (length := length + len(line)) > MAX_ROW_CHARACTERS:
                raise csv.Error("the row is too long")
            yield line

    reader = csv.reader(bounded_lines(), delimiter=delimiter, skipinitialspace=not keep_spaces)
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield first_line, cells
            length, first_line = 0, reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"Line {first_line} of '{file}' cannot be read ({error}). Look for a quotation mark left open."
        ) from error


def from_text(cell: str) -> str:
    """Without the apostrophe that keeps a name such as `=1+1` from being a formula in gmie's own CSV."""
    return cell[1:] if _ESCAPED.match(cell) else cell
