"""How good each version is: the history and the confusion matrix."""

from typing import Annotated

from fastapi import Query, Response

from gmie_service.accuracy import mistakes
from gmie_service.accuracy.history import read_history
from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.accuracy import Confusion, History, HistoryRow
from gmie_service.api.schemas.common import EvaluationKind, VersionNumber
from gmie_service.api.spreadsheets import ALSO_CSV, WantsCsv, csv_reply
from gmie_service.api.state import TheProject, TheService

Kind = Annotated[
    EvaluationKind | None, Query(description="One kind throughout, over the classes that have it.")
]

#: Spreadsheets refer to columns by position, so new ones go after these.
FIRST_COLUMNS = (
    *("version", "parent", "active", "classes", "evaluation", "images", "classes_evaluated", "accuracy"),
    *("base_accuracy", "new_accuracy", "harmonic_mean", "old_class_change", "pruned", "created_at"),
    "interval",
)

router = guarded_router(PROJECT, "accuracy")


@router.get("/accuracy", openapi_extra=needs("teach"), response_model=History, responses=ALSO_CSV)
def get_history(
    service: TheService, project: TheProject, paging: ThePaging, as_csv: WantsCsv, evaluation: Kind = None
) -> History | Response:
    """Oldest first. With `Accept: text/csv`, all rows after the cursor."""
    limit = None if as_csv else paging.fetch
    rows, summary = read_history(
        service.registry, service.models, project.id, evaluation, paging.number, limit
    )
    if as_csv:
        return _history_csv([HistoryRow.model_validate(row) for row in rows])
    items, cursor = paging.cut(rows, lambda row: row["version"])
    return History.model_validate({"items": items, "next": cursor, "summary": summary})


@router.get(
    "/versions/{number}/confusion", openapi_extra=needs("teach"), response_model=Confusion, responses=ALSO_CSV
)
def get_confusion(
    service: TheService, project: TheProject, number: VersionNumber, as_csv: WantsCsv, evaluation: Kind = None
) -> Confusion | Response:
    """With `Accept: text/csv`, a row for each cell that is not zero."""
    with service.database.read() as session:
        confusion = Confusion.model_validate(mistakes.confusion(session, project, number, evaluation))
    return _confusion_csv(confusion) if as_csv else confusion


def _history_csv(rows: list[HistoryRow]) -> Response:
    """An interval takes two columns."""
    ends = {
        name: [f"{name}_low", f"{name}_high"] if name.endswith("interval") else [name]
        for name in (*FIRST_COLUMNS, *HistoryRow.model_fields)
    }

    def cells(row: HistoryRow) -> list[object]:
        values = row.model_dump(mode="json")
        parts = ([values[name]] if len(ends[name]) == 1 else values[name] or [None, None] for name in ends)
        return [cell for part in parts for cell in part]

    return csv_reply([column for columns in ends.values() for column in columns], map(cells, rows))


def _confusion_csv(confusion: Confusion) -> Response:
    names = [each.name for each in confusion.classes]
    rows = ((names[cell.actual], names[cell.predicted], cell.count) for cell in confusion.cells)
    return csv_reply(["actual", "predicted", "count"], rows)
