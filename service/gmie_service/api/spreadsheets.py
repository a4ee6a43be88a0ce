"""CSV replies that a spreadsheet opens as they are meant."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from gmie_client.spreadsheets import to_csv

ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


async def _wants_csv(request: Request, response: Response) -> bool:
    response.headers["Vary"] = "Accept"
    return "text/csv" in request.headers.get("accept", "")


WantsCsv = Annotated[bool, Depends(_wants_csv)]


def csv_reply(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    return Response(to_csv(header, rows), media_type="text/csv", headers={"Vary": "Accept"})
