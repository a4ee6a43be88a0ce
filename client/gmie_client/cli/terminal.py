"""What the client commands share: their options, their errors and how they print."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TaskProgressColumn, TimeElapsedColumn
from rich.table import Column, Table

from gmie_client import Client, GmieError, RefusedError, UnreachableError
from gmie_client.models import Figures
from gmie_client.uploads import printable

Url = Annotated[str, typer.Option(envvar="GMIE_URL", help="The service's address.")]
Key = Annotated[str | None, typer.Option(envvar="GMIE_API_KEY", help="An API key, if the service needs one.")]
ProjectName = Annotated[str, typer.Option("--project", "-p", help="The project.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]

# Without markup and emoji codes, a class named `[test]` or `:kiwi:` is printed as typed.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
NO_FIGURE = "-"


class UsageError(Exception):
    """The command cannot do what was asked. The message says what to do instead."""


def plain(text: object) -> str:
    """`text` with no character that a terminal would act on."""
    return CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", printable(str(text)))


def warn(message: str) -> None:
    err.print(f"Warning: {plain(message)}", style="yellow", soft_wrap=True)


@contextmanager
def errors_as_messages() -> Iterator[None]:
    """End the command with one line and status 1 on an error that the user can mend."""
    try:
        yield
    except (GmieError, UsageError, OSError) as error:
        err.print(f"Error: {plain(describe(error))}", style="red", soft_wrap=True)
        raise typer.Exit(1) from error


def describe(error: Exception) -> str:
    match error:
        case UnreachableError():
            return f"{error} Start the service with `gmie serve`, or give its address with --url."
        case RefusedError(status=401):
            return f"{error} This command takes a key from --key or GMIE_API_KEY."
        case OSError(filename=str(filename)):
            return f"'{filename}' cannot be read: {error.strerror}."
    return str(error)


@contextmanager
def connect(url: str, key: str | None, project: str) -> Iterator[Client]:
    with errors_as_messages():
        if not project:
            raise UsageError("--project needs a name.")
        with Client(url, key, project=project) as client:
            yield client


def progress_bar(*columns: ProgressColumn) -> Progress:
    """A bar on standard error that vanishes when done, and is never written to a file or a pipe."""
    return Progress(
        "{task.description}",
        BarColumn(),
        *(columns or [TaskProgressColumn()]),
        TimeElapsedColumn(),
        console=err,
        transient=True,
        disable=not err.is_terminal,
    )


def table(*columns: str | Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def percent(fraction: float | None) -> str:
    return NO_FIGURE if fraction is None else f"{fraction:.1%}"


def points(change: float | None) -> str:
    return NO_FIGURE if change is None else f"{change * 100:+z.1f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def accuracy_of(figures: Figures) -> str:
    """The accuracy, with a tilde when it is an estimate."""
    estimated = figures.accuracy is not None and figures.evaluation == "cross_validation"
    return "~" * estimated + percent(figures.accuracy)
