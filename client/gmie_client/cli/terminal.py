"""What the client commands share: their options, their errors and how they print."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TaskProgressColumn, TimeElapsedColumn
from rich.table import Column, Table

from gmie_client import Client, GmieError, RefusedError, UnreachableError
from gmie_client.models import Figures, Region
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
REGION_HELP = "LEFT,TOP,RIGHT,BOTTOM as fractions of the photo, such as 0.25,0,0.75,1."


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
        case RefusedError(code="classes_needed"):
            return f"{error} This command takes it as --classes."
        case RefusedError(code="encoding_needed"):
            return f"{error} This command takes it as --encoding."
        case OSError(filename=str(filename)):
            return f"'{filename}': {error.strerror}."
    return str(error)


@contextmanager
def connect(url: str, key: str | None, project: str) -> Iterator[Client]:
    with errors_as_messages():
        if not project:
            raise UsageError("--project needs a name.")
        with Client(url, key, project=project) as client:
            yield client


def hands_on(context: typer.Context) -> bool:
    """Whether a subcommand follows. It would miss options before it, and act on the wrong project."""
    sources = map(context.get_parameter_source, context.params)
    if context.invoked_subcommand and any(source and source.name == "COMMANDLINE" for source in sources):
        raise typer.BadParameter(f"put the options after '{context.invoked_subcommand}'.")
    return context.invoked_subcommand is not None


def active_version(client: Client) -> int:
    if (version := client.get_project().active_version) is None:
        raise UsageError(f"Project '{client.project}' knows no class yet. Teach one with `gmie teach`.")
    return version


def valid_text(text: str, option: str) -> str:
    if printable(text) != text:
        raise UsageError(f"{option} is not valid text in this terminal's encoding. Use a UTF-8 locale.")
    return text


def parse_region(text: str) -> Region:
    try:
        left, top, right, bottom = map(float, text.strip("[]() ").split(","))
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return left, top, right, bottom
    except ValueError:
        pass
    raise UsageError(f"{text!r} is not a region. Write {REGION_HELP}")


def new_file(path: Path) -> Path:
    if path.exists():
        raise UsageError(f"'{path}' exists already. Remove it, or name another file.")
    return path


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


def print_table(rows: Table, if_empty: str | None = None) -> None:
    """Fitted to a terminal. In a file or a pipe, each row is one line however long."""
    if rows.row_count:
        console = (
            out if out.is_terminal else Console(markup=False, emoji=False, highlight=False, width=100_000)
        )
        console.print(rows)
    elif if_empty:
        out.print(if_empty, soft_wrap=True)


def print_json(reply: BaseModel) -> None:
    print(json.dumps(reply.model_dump(mode="json"), indent=2))


def print_items(items: Sequence[BaseModel]) -> None:
    """As the API's one page that holds them all."""
    print(json.dumps({"items": [item.model_dump(mode="json") for item in items], "next": None}, indent=2))


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def interval(bounds: tuple[float, float] | None) -> str:
    return f"{bounds[0] * 100:.0f}-{bounds[1]:.0%}" if bounds else NO_FIGURE


def percent(fraction: float | None) -> str:
    return NO_FIGURE if fraction is None else f"{fraction:.1%}"


def points(change: float | None) -> str:
    return NO_FIGURE if change is None else f"{change * 100:+z.1f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def accuracy_of(figures: Figures) -> str:
    """How often predict's label is right, with a tilde when that is an estimate."""
    estimated = figures.served_accuracy is not None and figures.evaluation == "cross_validation"
    return "~" * estimated + percent(figures.served_accuracy)
