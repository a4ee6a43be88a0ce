"""`gmie history` and `gmie field`: how good each version is, and how the model fares in daily use."""

from typing import Annotated

import typer
from rich.table import Column

from gmie_client import DEFAULT_URL
from gmie_client.cli import terminal
from gmie_client.cli.terminal import NO_FIGURE, out, percent
from gmie_client.models import Evaluation, FieldFigures, History, HistoryRow

COLUMNS = ("Version", "Parent", "Classes", "Accuracy", "95% range", "Unknown", "Top-1", "Photos", "Earlier")


def history(
    evaluation: Annotated[
        Evaluation | None,
        typer.Option(
            help="One kind for every version: measured on test photos, or estimated from the shots."
        ),
    ] = None,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Show the accuracy of every version, oldest first."""
    with terminal.connect(url, key, project) as client:
        reply = client.history(evaluation)
    if as_json:
        terminal.print_json(reply)
    elif reply.items:
        print_history(reply)
    else:
        out.print("No version yet. Teach a class with `gmie teach`.")


def print_history(history: History) -> None:
    table = terminal.table(*(Column(title, justify="right") for title in COLUMNS))
    for row in history.items:
        table.add_row(*_cells(row), style="bold" if row.active else None)
    terminal.print_table(table)
    notes = [
        "* is active. Accuracy counts 'unknown' as wrong, and Top-1 goes by the best class anyway.",
        "Earlier: the points that the earlier classes gained or lost.",
    ]
    if any(row.evaluation == "cross_validation" and row.images for row in history.items):
        notes.append("~ is an estimate from the shots. Give every class test photos to measure.")
    if any(row.outdated for row in history.items):
        notes.append("! was measured before photos or classes were moved, merged or deleted.")
    out.print("", *notes, sep="\n", style="dim", soft_wrap=True)
    summary = history.summary
    if summary.average is not None:
        kind = "Measured" if summary.evaluation == "holdout" else "Estimated"
        out.print(
            f"{kind} Top-1: average {percent(summary.average)}, retention {percent(summary.retention)}."
        )


def _cells(row: HistoryRow) -> list[str]:
    estimated = row.accuracy is not None and row.evaluation == "cross_validation"
    return [
        f"{'* ' * row.active}{row.version}{'!' * row.outdated}",
        str(row.parent or NO_FIGURE),
        f"{row.served_classes or row.classes:,}",
        terminal.accuracy_of(row),
        terminal.interval(row.served_interval),
        percent(row.unknown_rate),
        "~" * estimated + percent(row.accuracy),
        f"{row.served_images or row.images:,}",
        terminal.points(row.served_change),
    ]


def field(
    days: Annotated[int, typer.Option(min=1, max=366, help="How far to look back.")] = 30,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Show how the model fares in daily use, and whether the photos have drifted."""
    with terminal.connect(url, key, project) as client:
        reply = client.field(days)
    if as_json:
        return terminal.print_json(reply)
    titles = ("Day", "Predictions", "Unknown", "Confidence", "Reviewed", "Accuracy", "95% range")
    table = terminal.table(*(Column(title, justify="right") for title in titles))
    for day in reply.items:
        table.add_row(str(day.day), *_field_cells(day))
    if reply.items:
        table.add_row("All", *_field_cells(reply.summary), style="bold")
    terminal.print_table(table, f"Nothing was classified in the last {terminal.count(days, 'day')}.")
    if reply.drift.detected:
        terminal.warn(
            "Recent photos are unlike the earlier ones. Check the camera and the light, or teach them."
        )
    return None


def _field_cells(figures: FieldFigures) -> list[str]:
    return [
        f"{figures.predictions:,}",
        percent(figures.unknown_rate),
        percent(figures.mean_confidence),
        f"{figures.reviewed:,} of {figures.sampled:,}",
        percent(figures.accuracy),
        terminal.interval(figures.interval),
    ]
