"""CSV that a spreadsheet opens as it is meant."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

#: With apostrophes in front too, so that the one added here can be taken off again.
FORMULA = re.compile(r"'*\s*[=+\-@]")


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in (header, *rows))
    # Excel needs the byte order mark to read UTF-8, but programs trip on it, so plain ASCII has none.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def _as_text(cell: object) -> object:
    """A name such as `=1+1` must not become a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
