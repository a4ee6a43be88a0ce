"""`gmie backup`, `gmie restore` and `gmie prune`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from gmie_client.cli.terminal import UsageError, count, err, out, warn
from gmie_service.cli.installation import DataDir, configured, installed
from gmie_service.cli.whole_file import whole_file


def _with_progress(keys: list[str]) -> Iterable[str]:
    return track(keys, "Copying", console=err, transient=True, disable=not err.is_terminal)


def backup(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.")], data_dir: DataDir = None
) -> None:
    """Copy the database, the images and the weights to one file. The service can keep running."""
    from gmie_service.registry.backup import back_up

    with installed(data_dir) as registry:
        if file.exists():
            raise UsageError(
                f"'{file}' exists. Choose another name, so that a good backup is never overwritten."
            )
        try:
            with whole_file(file) as target:
                damaged = back_up(registry, target, _with_progress)
        except OSError as error:
            raise UsageError(f"'{file}' cannot be written: {error.strerror}.") from error
    out.print(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).", soft_wrap=True)
    for key in damaged:
        warn(f"{key} is missing or damaged in the store, and is left out.")
    if damaged:
        raise typer.Exit(1)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `gmie backup` wrote.")], data_dir: DataDir = None
) -> None:
    """Fill an empty installation from a backup, whatever database and storage either of them uses."""
    from gmie_service.registry import Registry, restoring

    with configured(data_dir) as settings:
        damaged = restoring.restore(Registry.open(settings), file, _with_progress)
    for key in damaged:
        warn(f"{key} was missing or damaged when the backup was made, and is not in it.")
    out.print(f"Restored {file}.", soft_wrap=True)


def prune(
    keep: Annotated[
        int, typer.Option(min=0, help="Newest versions of each project to keep, besides the active one.")
    ] = 10,
    project: Annotated[str | None, typer.Option("--project", "-p", help="Only this project.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Remove the weights of old versions. Their history stays, but they cannot be activated again."""
    from gmie_service.registry import garbage, projects, versions

    with installed(data_dir) as registry:
        with registry.database.read() as session:
            chosen = projects.listed(session) if project is None else [projects.named(session, project)]
        for each in chosen:
            with registry.database.write() as session:
                locked = projects.get(session, each.id, lock=True)
                old = versions.prunable(session, locked, keep)
                megabytes = versions.freed_bytes(session, locked, old) / 1e6
                if not dry_run:
                    versions.prune(session, locked, old)
            verb = "would prune" if dry_run else "pruned"
            out.print(f"{each.name}: {verb} {count(len(old), 'version')}, {megabytes:,.1f} MB.")
        garbage.collect(registry)
