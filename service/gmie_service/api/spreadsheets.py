"""CSV replies that a spreadsheet opens as they are meant."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from fastapi import Depends, Request, Response

ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


async def _wants_csv(request: Request, response: Response) -> bool:
    response.headers["Vary"] = "Accept"
    return "text/csv" in request.headers.get("accept", "")


WantsCsv = Annotated[bool, Depends(_wants_csv)]


def csv_reply(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in (header, *rows))
    # Excel needs the byte order mark to read UTF-8, but programs trip on it, so plain ASCII has none.
    encoding = "utf-8" if text.getvalue().isascii() else "utf-8-sig"
    return Response(text.getvalue().encode(encoding), media_type="text/csv", headers={"Vary": "Accept"})


def _as_text(cell: object) -> object:
    """A name such as `=1+1` must not become a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell
