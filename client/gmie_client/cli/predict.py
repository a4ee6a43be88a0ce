"""`gmie predict`: classify photos."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn
from rich.table import Column
from rich.text import Text

from gmie_client import DEFAULT_URL, Client, RefusedError
from gmie_client.cli import terminal
from gmie_client.cli.photos import find_photos
from gmie_client.cli.terminal import UsageError, out, percent, plain
from gmie_client.models import Prediction, Predictions
from gmie_client.uploads import printable

BATCH_SIZE = 16
WORTH_SHOWING = 0.001
REFUSED_FOR_ITS_FILES = {413, 415, 422}


def predict(
    paths: Annotated[
        list[Path], typer.Argument(exists=True, help="Photos, or folders to search for photos.")
    ],
    top_k: Annotated[int, typer.Option(min=1, max=100, help="How many classes to list for each photo.")] = 3,
    version: Annotated[int | None, typer.Option(min=1, help="Ask this version, not the active one.")] = None,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Classify photos. The status is 1 if any of them could not be read."""
    with terminal.connect(url, key, project) as client:
        predictions = classify(client, find_photos(paths), top_k, version)
    if as_json:
        terminal.print_json(predictions.model_dump(mode="json"))
    else:
        print_predictions(predictions)
    if any(result.error for result in predictions.results):
        raise typer.Exit(1)


def classify(client: Client, photos: Sequence[Path], top_k: int, version: int | None = None) -> Predictions:
    """Classify any number of photos with one version. Each result's `filename` is the photo's path."""
    version = version or client.get_project().active_version
    if version is None:
        raise UsageError(f"Project '{client.project}' knows no class yet. Teach one with `gmie teach`.")
    results: list[Prediction] = []
    with terminal.progress_bar(MofNCompleteColumn()) as bar:
        task = bar.add_task("Classifying", total=len(photos))
        for start in range(0, len(photos), BATCH_SIZE):
            results += _ask(client, photos[start : start + BATCH_SIZE], top_k, version)
            bar.update(task, completed=len(results))
    for photo, result in zip(photos, results, strict=True):
        result.filename = printable(str(photo))
    return Predictions(version=version, results=results)


def _ask(client: Client, photos: Sequence[Path], top_k: int, version: int) -> Iterator[Prediction]:
    """One result for each photo. A batch that fails because of its files is asked again one by one."""
    try:
        yield from client.predict(photos, top_k=top_k, version=version).results
    except (RefusedError, OSError) as error:
        if isinstance(error, RefusedError) and error.status not in REFUSED_FOR_ITS_FILES:
            raise
        if len(photos) == 1:
            yield Prediction(filename=None, error=terminal.describe(error))
        else:
            for photo in photos:
                yield from _ask(client, [photo], top_k, version)


def print_predictions(predictions: Predictions) -> None:
    table = terminal.table(
        Column("Photo", overflow="fold"),
        Column("Class", overflow="fold"),
        Column("Confidence", justify="right"),
        Column("Also possible", style="dim", overflow="fold"),
    )
    for result in predictions.results:
        table.add_row(plain(result.filename), *_cells(result))
    out.print(table)
    unknown = sum(result.unknown for result in predictions.results)
    failed = sum(result.error is not None for result in predictions.results)
    notes = [terminal.count(len(predictions.results), "photo")]
    notes += [
        f"{number:,} {what}" for number, what in [(unknown, "unknown"), (failed, "unreadable")] if number
    ]
    out.print(f"\nVersion {predictions.version}: {', '.join(notes)}.")


def _cells(result: Prediction) -> tuple[Text, str, str]:
    if result.error:
        return Text("(error)", "red"), "", plain(result.error)
    if result.unknown:
        return Text("(unknown)", "yellow"), "", plain(f"nearest: {result.top[0].label}")
    rivals = [other for other in result.top[1:] if other.probability >= WORTH_SHOWING]
    others = ", ".join(f"{rival.label} {percent(rival.probability)}" for rival in rivals)
    return Text(plain(result.label), "bold"), percent(result.confidence), plain(others)
