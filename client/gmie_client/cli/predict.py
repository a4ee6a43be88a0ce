"""`gmie predict`: classify photos."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn
from rich.table import Column
from rich.text import Text

from gmie_client import DEFAULT_URL, Client, RefusedError
from gmie_client.cli import terminal
from gmie_client.cli.photos import find_photos
from gmie_client.cli.sorting import copy_into, folder_for
from gmie_client.cli.terminal import UsageError, out, percent, plain
from gmie_client.models import Prediction, Predictions
from gmie_client.spreadsheets import to_csv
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
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, help="A less confident answer gets no label, and counts as unsure.")
    ] = 0,
    sort_into: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Copy each photo into a folder for its class, in here."),
    ] = None,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print CSV, and nothing else, on standard output.")
    ] = False,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Classify photos. The status is 1 if any of them could not be read."""
    with terminal.connect(url, key, project) as client:
        if as_csv and as_json:
            raise UsageError("Choose --csv or --json.")
        photos = find_photos(paths)
        if sort_into:
            photos = _without_copies(photos, paths, sort_into)
        predictions = classify(client, photos, top_k, version)
        for result in predictions.results:
            if (result.confidence or 0) < min_confidence:
                result.label = None
        if as_json:
            terminal.print_json(predictions)
        elif as_csv:
            sys.stdout.buffer.write(_as_csv(predictions))
        else:
            print_predictions(predictions)
        if sort_into:
            _sort(photos, predictions.results, sort_into)
    if any(result.error for result in predictions.results):
        raise typer.Exit(1)


def _without_copies(photos: Sequence[Path], paths: Sequence[Path], sort_into: Path) -> list[Path]:
    """An earlier run's copies, in a folder inside one that is searched, are not sorted again."""
    target = sort_into.resolve()
    if any(path.resolve().is_relative_to(target) for path in paths):
        return list(photos)
    return [photo for photo in photos if not photo.resolve().is_relative_to(target)]


def classify(client: Client, photos: Sequence[Path], top_k: int, version: int | None = None) -> Predictions:
    """Classify any number of photos with one version. Each result's `filename` is the photo's path."""
    asked = version or terminal.active_version(client)
    batches = (photos[start : start + BATCH_SIZE] for start in range(0, len(photos), BATCH_SIZE))
    results: list[Prediction] = []
    # Two at a time, so that the service has work while the next batch is on its way.
    with terminal.progress_bar(MofNCompleteColumn()) as bar, ThreadPoolExecutor(2) as pool:
        task = bar.add_task("Classifying", total=len(photos))
        with closing(pool.map(lambda batch: list(_ask(client, batch, top_k, asked)), batches)) as answers:  # type: ignore[type-var]
            for batch in answers:
                results += batch
                bar.update(task, completed=len(results))
    for photo, result in zip(photos, results, strict=True):
        result.filename = printable(str(photo))
    return Predictions(version=asked, results=results)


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
    terminal.print_table(table)
    statuses = Counter(map(_status, predictions.results))
    notes = [terminal.count(len(predictions.results), "photo")]
    notes += [f"{statuses[each]:,} {each}" for each in ("unknown", "unsure", "unreadable") if statuses[each]]
    out.print(f"\nVersion {predictions.version}: {', '.join(notes)}.", soft_wrap=True)


def _status(result: Prediction) -> str:
    if result.error:
        return "unreadable"
    return "unknown" if result.unknown else "unsure" if result.label is None else "known"


def _cells(result: Prediction) -> tuple[Text, str, str]:
    if result.error:
        return Text("(error)", "red"), "", plain(result.error)
    if result.unknown:
        return Text("(unknown)", "yellow"), "", plain(f"nearest: {result.top[0].label}")
    sure = result.label is not None
    rivals = [other for other in result.top[sure:] if other.probability >= WORTH_SHOWING]
    others = ", ".join(f"{rival.label} {percent(rival.probability)}" for rival in rivals)
    answer = Text(plain(result.label), "bold") if sure else Text("(unsure)", "yellow")
    return answer, percent(result.confidence), plain(others)


def _as_csv(predictions: Predictions) -> bytes:
    ranks = max((len(result.top) for result in predictions.results), default=0)
    header = ["filename", "label", "confidence", "status", "group", "version", "error"]
    header += [f"top_{rank}{suffix}" for rank in range(1, ranks + 1) for suffix in ("", "_probability")]

    def row(result: Prediction) -> list[object]:
        confidence = result.confidence and round(result.confidence, 4)
        cells: list[object] = [result.filename, result.label, confidence, _status(result), result.group]
        cells += [predictions.version, result.error]
        cells += [cell for each in result.top for cell in (each.label, round(each.probability, 4))]
        return cells + [None] * (len(header) - len(cells))

    return to_csv(header, map(row, predictions.results))


def _sort(photos: Sequence[Path], results: Sequence[Prediction], target: Path) -> None:
    readable = [(photo, result) for photo, result in zip(photos, results, strict=True) if not result.error]
    for photo, result in readable:
        copy_into(
            target / (f"_{_status(result)}" if result.label is None else folder_for(result.label)), photo
        )
    terminal.err.print(
        f"Sorted copies of {terminal.count(len(readable), 'photo')} into '{plain(target)}'.", soft_wrap=True
    )
