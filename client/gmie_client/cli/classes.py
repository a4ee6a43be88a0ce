"""`gmie classes`, `suspects` and `dataset`: what a project was taught."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column

from gmie_client import DEFAULT_URL
from gmie_client.cli import terminal
from gmie_client.cli.terminal import out, plain


def classes(
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """List the classes, oldest first."""
    with terminal.connect(url, key, project) as client:
        found = client.classes()
    if as_json:
        return terminal.print_items(found)
    counts = (Column(title, justify="right") for title in ("Shots", "Unused", "Test photos"))
    table = terminal.table(
        Column("Class", overflow="fold"), Column("Group", overflow="fold"), "Status", *counts
    )
    for each in found:
        numbers = (f"{number:,}" for number in (each.images, each.unused_images, each.test_images))
        table.add_row(plain(each.name), plain(each.group or ""), each.status, *numbers)
    return terminal.print_table(table, "No class yet. Teach one with `gmie teach`.")


def suspects(
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """List the photos that are probably filed under the wrong class, worst first."""
    with terminal.connect(url, key, project) as client:
        found, names = client.suspects(), {each.id: each.name for each in client.classes()}
    if as_json:
        return terminal.print_items(found)
    table = terminal.table(
        *(Column(title, overflow="fold") for title in ("Photo", "Role", "Filed under", "Seems to be"))
    )
    for each in found:
        filed = names.get(each.class_id, "(deleted)")
        table.add_row(
            plain(each.filename), each.role, plain(filed), plain(each.suggested_label or "(no class)")
        )
    return terminal.print_table(table, "No photo seems misfiled.")


def dataset(
    file: Annotated[Path | None, typer.Argument(dir_okay=False, show_default="PROJECT.zip")] = None,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
) -> None:
    """Save all classes and photos as a ZIP, which `gmie teach` takes back without loss."""
    with terminal.connect(url, key, project) as client:
        file = terminal.new_file(file or Path(f"{client.get_project().name}.zip"))
        client.save_dataset(file)
    out.print(f"Saved '{plain(file)}'.", soft_wrap=True)
