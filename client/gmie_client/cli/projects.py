"""`gmie projects`: list, create and change projects."""

from typing import Annotated, Any

import typer
from rich.table import Column

from gmie_client import DEFAULT_URL
from gmie_client.cli import terminal
from gmie_client.cli.terminal import NO_FIGURE, UsageError, out, plain
from gmie_client.models import Capture, Project

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="The project's name.")]
CaptureOption = Annotated[Capture | None, typer.Option(help="Which photos sent to predict go to the inbox.")]
Strictness = Annotated[
    float | None, typer.Option(min=0, max=1, help="How readily a photo is called unknown.")
]
MaxLoss = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="A version that loses more than this fraction is not activated."),
]


@app.callback(invoke_without_command=True)
def projects(
    context: typer.Context,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    as_json: terminal.AsJson = False,
) -> None:
    """List the projects, or create or change one."""
    if terminal.hands_on(context):
        return None
    with terminal.connect(url, key, "default") as client:
        found = client.projects()
    if as_json:
        return terminal.print_items(found)
    table = terminal.table(
        "Project", Column("Version", justify="right"), Column("Backbone", overflow="fold"), "Capture"
    )
    for each in found:
        table.add_row(each.name, str(each.active_version or NO_FIGURE), plain(each.backbone), each.capture)
    return terminal.print_table(table)


@app.command()
def create(
    name: Name,
    backbone: Annotated[
        str | None, typer.Option(help="default, light, fast, accurate, or another network.")
    ] = None,
    region: Annotated[str | None, typer.Option(help=terminal.REGION_HELP)] = None,
    capture: CaptureOption = None,
    strictness: Strictness = None,
    max_accuracy_loss: MaxLoss = None,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    as_json: terminal.AsJson = False,
) -> None:
    """Create a project: one classifier, with classes and versions of its own."""
    with terminal.connect(url, key, name) as client:
        settings = _given(capture=capture, strictness=strictness, max_accuracy_loss=max_accuracy_loss)
        project = client.create_project(
            backbone, region=terminal.parse_region(region) if region else None, **settings
        )
    _report(
        project, as_json, f"Created '{project.name}'. Other commands reach it with --project {project.name}."
    )


@app.command()
def change(
    name: Name,
    capture: CaptureOption = None,
    strictness: Strictness = None,
    max_accuracy_loss: MaxLoss = None,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    as_json: terminal.AsJson = False,
) -> None:
    """Change a project's settings. Those that are left out keep their value."""
    with terminal.connect(url, key, name) as client:
        settings = _given(capture=capture, strictness=strictness, max_accuracy_loss=max_accuracy_loss)
        if not settings:
            raise UsageError("Give --capture, --strictness or --max-accuracy-loss.")
        project = client.change_project(**settings)
    _report(project, as_json, f"Changed '{project.name}'.")


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _report(project: Project, as_json: bool, sentence: str) -> None:
    if as_json:
        terminal.print_json(project)
    else:
        out.print(sentence, soft_wrap=True)
