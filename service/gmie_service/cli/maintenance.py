"""`gmie backup`, `gmie restore` and `gmie prune`."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from rich.progress import track

from gmie_client.cli.terminal import UsageError, count, err, out, warn
from gmie_service.cli.installation import DataDir, configured, installed


def _with_progress(blobs: list[tuple[str, str]]) -> Iterable[tuple[str, str]]:
    return track(blobs, "Copying", console=err, transient=True, disable=not err.is_terminal)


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
            with TemporaryDirectory(prefix=".gmie-", dir=file.parent) as folder:
                partial = Path(folder, file.name)
                partial.touch(mode=0o600)
                damaged = back_up(registry, partial, _with_progress)
                with partial.open("rb") as written:
                    os.fsync(written.fileno())
                partial.rename(file)
        except OSError as error:
            raise UsageError(f"'{file}' cannot be written: {error.strerror}.") from error
    for key in damaged:
        warn(f"{key} is missing or damaged in the store, and is left out.")
    out.print(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).", soft_wrap=True)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `gmie backup` wrote.")], data_dir: DataDir = None
) -> None:
    """Fill an empty installation from a backup, whatever database and storage either of them uses."""
    from gmie_service.registry import Registry, backup

    with configured(data_dir) as settings:
        backup.restore(Registry.open(settings), file, _with_progress)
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
                if not dry_run:
                    versions.prune(session, locked, old)
            megabytes = sum(version.size for version in old) / 1e6
            verb = "would prune" if dry_run else "pruned"
            out.print(f"{each.name}: {verb} {count(len(old), 'version')}, {megabytes:,.1f} MB.")
        garbage.collect(registry)
