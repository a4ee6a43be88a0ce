"""`gmie teach`: teach one class, or many at once."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gmie_client import DEFAULT_URL, Client
from gmie_client.cli import terminal
from gmie_client.cli.jobs import DryRun, print_job, run_with_progress
from gmie_client.cli.photos import Encoding, files_to_send, find_photos, the_archive
from gmie_client.cli.terminal import UsageError
from gmie_client.models import ClassLevel, Job
from gmie_client.uploads import folder_name

MOST_FILES_IN_A_REQUEST = 1000


def teach(
    paths: Annotated[
        list[Path],
        typer.Argument(exists=True, help="Photos, class folders, a data set's folder, or an archive."),
    ],
    name: Annotated[
        str | None,
        typer.Option(
            "--name", "-n", help="The one class that all photos show. Default: their folder's name."
        ),
    ] = None,
    test: Annotated[
        bool, typer.Option("--test", help="Keep the photos to measure accuracy; do not learn them.")
    ] = False,
    classes: Annotated[
        ClassLevel | None,
        typer.Option(help="Which of nested folders is the class: the innermost or the outermost."),
    ] = None,
    dry_run: DryRun = False,
    encoding: Encoding = None,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Teach classes from photos. A class that exists takes the photos as further examples."""
    with terminal.connect(url, key, project) as client:
        send: Callable[..., Job]
        if archive := the_archive(paths):
            if name is not None:
                raise UsageError("Teach an archive with no --name: what it holds names the classes.")
            send, files = (
                partial(client.teach_archive, archive, encoding, classes=classes, test=test),
                [archive],
            )
        elif name is None and all(path.is_dir() for path in paths):
            send = partial(client.teach_folders, paths, test=test, classes=classes, encoding=encoding)
            files = files_to_send(paths)
        else:
            files = find_photos(paths)
            send = _as_one_class(client, files, name, test)
        client.get_project()  # A wrong address, key or project shows before a long upload.
        print_job(run_with_progress(partial(send, dry_run=dry_run), files), as_json)


def _as_one_class(client: Client, photos: Sequence[Path], name: str | None, test: bool) -> Callable[..., Job]:
    name = _name_of_their_folder(photos) if name is None else terminal.valid_text(name, "--name")
    if len(photos) > MOST_FILES_IN_A_REQUEST:
        raise UsageError(
            f"{len(photos):,} photos are too many; this way takes {MOST_FILES_IN_A_REQUEST:,}. "
            "Put them in a folder named like the class, and name only that folder."
        )
    return partial(client.correct, name, photos, "test" if test else "shot")


def _name_of_their_folder(photos: Sequence[Path]) -> str:
    names = {folder_name(photo.parent) for photo in photos}
    if len(names) > 1:
        raise UsageError(
            "The photos are in several folders. Give --name if they show one class, "
            "or name only the folders to teach each as a class."
        )
    return names.pop()
