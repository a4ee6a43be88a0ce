"""`gmie history`: the accuracy of every version."""

from typing import Annotated

import typer
from rich.table import Column

from gmie_client import DEFAULT_URL
from gmie_client.cli import terminal
from gmie_client.cli.terminal import NO_FIGURE, out, percent
from gmie_client.models import Evaluation, History, HistoryRow

COLUMNS = ("Version", "Parent", "Classes", "Accuracy", "95% range", "Photos", "Base", "New", "Earlier")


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
        terminal.print_json(reply.model_dump(mode="json"))
    elif reply.items:
        print_history(reply)
    else:
        out.print("No version yet. Teach a class with `gmie teach`.")


def print_history(history: History) -> None:
    table = terminal.table(*(Column(title, justify="right") for title in COLUMNS))
    for row in history.items:
        table.add_row(*_cells(row), style="bold" if row.active else None)
    out.print(table)
    out.print("\n* is active. Earlier: the points that the earlier classes gained or lost.", style="dim")
    if any(row.evaluation == "cross_validation" and row.accuracy is not None for row in history.items):
        out.print("~ is an estimate from the shots. Give every class test photos to measure.", style="dim")
    summary = history.summary
    if summary.average is not None:
        kind = "Measured" if summary.evaluation == "holdout" else "Estimated"
        out.print(f"{kind} average {percent(summary.average)}, retention {percent(summary.retention)}.")


def _cells(row: HistoryRow) -> list[str]:
    return [
        f"{'* ' * row.active}{row.version}",
        str(row.parent or NO_FIGURE),
        f"{row.classes:,}",
        terminal.accuracy_of(row),
        f"{row.interval[0] * 100:.0f}-{row.interval[1]:.0%}" if row.interval else NO_FIGURE,
        f"{row.images:,}",
        percent(row.base_accuracy),
        percent(row.new_accuracy),
        terminal.points(row.old_class_change),
    ]
