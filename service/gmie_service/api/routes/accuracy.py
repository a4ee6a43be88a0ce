"""How good each version is: the history and the confusion matrix."""

from collections import Counter
from typing import Annotated

from fastapi import Query, Response

from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.common import EvaluationKind, VersionNumber
from gmie_service.api.schemas.versions import Cell, ClassFigures, Confusion, History, HistoryRow
from gmie_service.api.spreadsheets import ALSO_CSV, WantsCsv, csv_reply
from gmie_service.api.state import TheProject, TheService
from gmie_service.registry import classes, history, projects, versions
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.training_set import TrainingSet

MAX_DENSE_CLASSES = 1000

Kind = Annotated[
    EvaluationKind | None, Query(description="One kind throughout, over the classes that have it.")
]

router = guarded_router(PROJECT, "accuracy")


@router.get("/accuracy", openapi_extra=needs("teach"), response_model=History, responses=ALSO_CSV)
def get_history(
    service: TheService, project: TheProject, paging: ThePaging, as_csv: WantsCsv, evaluation: Kind = None
) -> History | Response:
    """Oldest first. With `Accept: text/csv`, all rows after the cursor."""
    with service.database.read() as session:
        project = projects.get(session, project.id)
        rows = history.rows(session, project, evaluation, paging.number, None if as_csv else paging.fetch)
        summary = history.summary(session, project, evaluation)
    if as_csv:
        return _history_csv([HistoryRow.model_validate(row) for row in rows])
    items, cursor = paging.cut(rows, lambda row: row["version"])
    return History.model_validate({"items": items, "next": cursor, "summary": summary})


def _history_csv(rows: list[HistoryRow]) -> Response:
    columns = [
        name
        for name in dict.fromkeys(["version", "parent", "active", *HistoryRow.model_fields])
        if name != "interval"
    ]
    dumped = (row.model_dump(mode="json") for row in rows)
    return csv_reply(
        [*columns, "interval_low", "interval_high"],
        ([*(row[name] for name in columns), *(row["interval"] or (None, None))] for row in dumped),
    )


@router.get(
    "/versions/{number}/confusion", openapi_extra=needs("teach"), response_model=Confusion, responses=ALSO_CSV
)
def get_confusion(
    service: TheService, project: TheProject, number: VersionNumber, as_csv: WantsCsv, evaluation: Kind = None
) -> Confusion | Response:
    """With `Accept: text/csv`, a row for each cell that is not zero."""
    with service.database.read() as session:
        ids = sorted(TrainingSet.from_bytes(versions.get(session, project, number).ledger).class_ids)
        measured = history.evaluation(session, project, number, evaluation)
        labels = classes.labels(session, project.id)
    outcomes = ImageResults.from_bytes(measured.outcomes)
    counts = Counter(zip(outcomes.actual.tolist(), outcomes.predicted.tolist(), strict=True))
    cells = [(*pair, count) for pair, count in sorted(counts.items())]
    if as_csv:
        named = ((labels[actual].name, labels[predicted].name, count) for actual, predicted, count in cells)
        return csv_reply(["actual", "predicted", "count"], named)

    sent, given = Counter(outcomes.actual.tolist()), Counter(outcomes.predicted.tolist())
    index = {id_: position for position, id_ in enumerate(ids)}
    return Confusion(
        version=number,
        evaluation=measured.kind,
        classes=[
            ClassFigures(
                class_id=id_,
                images=sent[id_],
                recall=counts[id_, id_] / sent[id_] if sent[id_] else None,
                precision=counts[id_, id_] / given[id_] if given[id_] else None,
                **labels[id_]._asdict(),
            )
            for id_ in ids
        ],
        matrix=[[counts.get((row, column), 0) for column in ids] for row in ids]
        if len(ids) <= MAX_DENSE_CLASSES
        else None,
        cells=[
            Cell(actual=index[actual], predicted=index[predicted], count=count)
            for actual, predicted, count in cells
        ],
    )
