"""The `gmie` command, as the client alone installs it. The service adds its own commands."""

from typing import Annotated

import typer

from gmie_client import __version__
from gmie_client.cli import inbox, projects
from gmie_client.cli.classes import classes, dataset, suspects
from gmie_client.cli.history import field, history
from gmie_client.cli.predict import predict
from gmie_client.cli.teach import teach
from gmie_client.cli.versions import activate, backbone, export, region, versions

DAILY = "Use a running service"
MODELS = "Manage its projects and versions"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gmie {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_print_version, help="Show gmie's version.")
    ] = False,
) -> None:
    """An image classifier that you teach by example."""


def create_app() -> typer.Typer:
    app = typer.Typer(
        callback=_options, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for daily in (teach, predict, classes, history, field, suspects):
        app.command(rich_help_panel=DAILY)(daily)
    app.add_typer(inbox.app, name="inbox", rich_help_panel=DAILY)
    for command in (versions, activate, backbone, region, export, dataset):
        app.command(rich_help_panel=MODELS)(command)
    app.add_typer(projects.app, name="projects", rich_help_panel=MODELS)
    return app


app = create_app()
