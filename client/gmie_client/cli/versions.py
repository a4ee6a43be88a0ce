"""The commands that list, activate, remake and export versions."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column

from gmie_client import DEFAULT_URL
from gmie_client.cli import terminal
from gmie_client.cli.jobs import DryRun, print_job, run_with_progress
from gmie_client.cli.terminal import NO_FIGURE, count, out, plain


def versions(
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """List the versions, oldest first. * marks the active one."""
    with terminal.connect(url, key, project) as client:
        found = client.versions()
    if as_json:
        return terminal.print_items(found)
    numbers = (Column(title, justify="right") for title in ("Version", "Parent", "Classes"))
    table = terminal.table(*numbers, "Made", Column("Change", overflow="fold"))
    for each in found:
        table.add_row(
            f"{'* ' * each.active}{each.version}",
            str(each.parent or NO_FIGURE),
            f"{len(each.classes):,}",
            terminal.local_time(each.created_at),
            plain(each.summary or "") + " (pruned)" * each.pruned,
            style="bold" if each.active else None,
        )
    return terminal.print_table(table, "No version yet. Teach a class with `gmie teach`.")


def activate(
    version: Annotated[int, typer.Argument(min=1)],
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Roll back or forward to a version. What was taught after it stays stored."""
    with terminal.connect(url, key, project) as client:
        active = client.activate(version)
    if as_json:
        terminal.print_json(active)
    else:
        known = sum(not each.deleted for each in active.classes)
        out.print(f"Version {active.version} is active. It knows {count(known, 'class')}.")
        for warning in active.warnings:
            terminal.warn(warning)


def backbone(
    name: Annotated[str, typer.Argument(help="default, light, fast, accurate, or another network.")],
    dry_run: DryRun = False,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Learn the project's photos again on another backbone. With --dry-run, only compare the two."""
    with terminal.connect(url, key, project) as client:
        print_job(run_with_progress(partial(client.change_backbone, name, dry_run=dry_run)), as_json)


def region(
    edges: Annotated[str, typer.Argument(help=f"{terminal.REGION_HELP} Or 'whole'.")],
    dry_run: DryRun = False,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Learn and classify only one part of every photo."""
    with terminal.connect(url, key, project) as client:
        part = None if edges.lower() == "whole" else terminal.parse_region(edges)
        print_job(run_with_progress(partial(client.change_region, part, dry_run=dry_run)), as_json)


def export(
    file: Annotated[Path | None, typer.Argument(dir_okay=False, show_default="PROJECT-vVERSION.onnx")] = None,
    version: Annotated[int | None, typer.Option(min=1, help="This version, not the active one.")] = None,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
) -> None:
    """Save a version as one ONNX file, which runs without the service."""
    with terminal.connect(url, key, project) as client:
        version = version or terminal.active_version(client)
        file = terminal.new_file(file or Path(f"{client.get_project().name}-v{version}.onnx"))
        client.save_export(version, file)
    out.print(f"Saved version {version} as '{plain(file)}'.", soft_wrap=True)
