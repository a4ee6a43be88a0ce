"""What the commands share that work on an installation itself, not through its API."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gmie_client.cli.terminal import UsageError, errors_as_messages
from gmie_service.errors import ServiceError

if TYPE_CHECKING:
    from gmie_service.registry import Registry
    from gmie_service.settings import Settings

DataDir = Annotated[
    Path | None,
    typer.Option(
        help="The folder for the SQLite database, the images and the weights.", show_default="gmie-data"
    ),
]


@contextmanager
def configured(data_dir: Path | None) -> Iterator["Settings"]:
    """The settings. A refusal inside the block ends the command with its message."""
    from pydantic import ValidationError

    from gmie_service.settings import Settings

    with errors_as_messages():
        try:
            settings = Settings() if data_dir is None else Settings(data_dir=data_dir)
        except ValidationError as error:
            raise UsageError(
                " ".join(f"GMIE_{str(each['loc'][0]).upper()}: {each['msg']}." for each in error.errors())
            ) from error
        try:
            yield settings
        except ServiceError as error:
            cause = getattr(error.__cause__, "orig", None)  # the database driver's own words
            raise UsageError(f"{error} ({' '.join(str(cause).split())})" if cause else str(error)) from error


@contextmanager
def installed(data_dir: Path | None) -> Iterator["Registry"]:
    from gmie_service.registry import Registry

    with configured(data_dir) as settings:
        registry = Registry.open(settings, must_exist=True)
        registry.migrate()
        yield registry
