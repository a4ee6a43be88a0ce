"""`gmie teach`: teach one class, or many at once."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gmie_client import DEFAULT_URL, Client
from gmie_client.cli import terminal
from gmie_client.cli.photos import find_photos, is_stray
from gmie_client.cli.terminal import UsageError, count, out
from gmie_client.models import Figures, Job
from gmie_client.uploads import files_under, folder_name, printable

MOST_FILES_IN_A_REQUEST = 1000


def teach(
    paths: Annotated[
        list[Path],
        typer.Argument(exists=True, help="Photos, class folders, a folder of class folders, or a ZIP."),
    ],
    name: Annotated[
        str | None,
        typer.Option(
            "--name", "-n", help="The one class that all photos show. Default: their folder's name."
        ),
    ] = None,
    test: Annotated[
        bool,
        typer.Option("--test", help="Keep the photos of one class to measure accuracy; do not learn them."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report accuracy and warnings, and change nothing.")
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(help="The code page of a ZIP's names, such as cp949, if the service asks.")
    ] = None,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Teach classes from photos. A class that exists takes the photos as further examples."""
    with terminal.connect(url, key, project) as client:
        send, files = _choose_request(client, paths, name, test, encoding)
        client.get_project()  # A wrong address, key or project shows before a long upload.
        job = run_with_progress(partial(send, dry_run=dry_run), files)
        if as_json:
            terminal.print_json(job.model_dump(mode="json"))
        else:
            print_job(client, job)


def _choose_request(
    client: Client, paths: Sequence[Path], name: str | None, test: bool, encoding: str | None
) -> tuple[Callable[..., Job], list[Path]]:
    """The call that teaches `paths`, and the files that it will send."""
    if archives := [path for path in paths if path.suffix.lower() == ".zip" and not path.is_dir()]:
        if len(paths) > 1 or name is not None or test:
            raise UsageError("Teach a ZIP alone, with no --name or --test: its folders name the classes.")
        return partial(client.teach_archive, archives[0], encoding), archives
    if name is None and not test and all(path.is_dir() for path in paths):
        return partial(client.teach_folders, *paths), [file for path in paths for file in _content(path)]
    if name is not None and printable(name) != name:
        raise UsageError("--name is not valid text in this terminal's encoding. Use a UTF-8 locale.")
    photos = find_photos(paths)
    if name is None:
        name = _name_of_their_folder(photos)
    if len(photos) > MOST_FILES_IN_A_REQUEST:
        raise UsageError(
            f"{len(photos):,} photos are too many; this way takes {MOST_FILES_IN_A_REQUEST:,}. "
            "Put them in a folder named like the class, and name only that folder."
        )
    return partial(client.correct, name, photos, "test" if test else "shot"), photos


def _content(folder: Path) -> list[Path]:
    files = list(files_under(folder))
    if all(is_stray(file) for file in files):
        raise UsageError(f"'{folder}' holds no photos.")
    return files


def _name_of_their_folder(photos: Sequence[Path]) -> str:
    names = {folder_name(photo.parent) for photo in photos}
    if len(names) > 1:
        raise UsageError(
            "The photos are in several folders. Give --name if they show one class, "
            "or name only the folders to teach each as a class."
        )
    return names.pop()


def run_with_progress(send: Callable[..., Job], files: Sequence[Path]) -> Job:
    """Call a job method of the client, with a bar for the upload of `files` and then for the job."""
    size = sum(file.stat().st_size for file in files)
    accepted: Job | None = None
    with terminal.progress_bar() as bar:
        task = bar.add_task("Uploading", total=1)

        def on_upload(sent: int) -> None:
            description = "Uploading" if sent < size else "Checking the photos"
            bar.update(task, description=description, completed=min(sent / max(size, 1), 0.99))

        def on_progress(job: Job) -> None:
            nonlocal accepted
            accepted = job
            description = "Waiting for the worker" if job.status == "queued" else "Learning"
            bar.update(task, description=description, completed=job.progress)

        try:
            return send(on_upload=on_upload, on_progress=on_progress)
        finally:
            if accepted and accepted.finished_at is None:
                terminal.warn(
                    f"Job {accepted.id} goes on in the service. `gmie history` will show its version."
                )


def print_job(client: Client, job: Job) -> None:
    taught = count(len(job.class_ids), "class")
    if len(job.class_ids) == 1 and not job.dry_run:
        taught = f"'{terminal.plain(client.get_class(job.class_ids[0]).name)}'"
    if job.dry_run:
        out.print("Dry run: nothing was changed.", style="bold")
    elif job.version is None:
        out.print("Nothing new was taught.", style="bold")
    else:
        state = "is active" if job.activated else "is registered, but not active"
        out.print(f"Taught {taught}. Version {job.version} {state}.", style="bold", soft_wrap=True)
    if job.report:
        out.print(_describe_accuracy(job.report), soft_wrap=True)
    for warning in job.warnings:
        terminal.warn(warning)


def _describe_accuracy(report: Figures) -> str:
    if report.accuracy is None:
        return "No accuracy yet: that needs two classes, with test photos or at least two shots."
    source = (
        f"measured on {count(report.images, 'test photo')}"
        if report.evaluation == "holdout"
        else f"estimated from {count(report.images, 'shot')}"
    )
    sentence = f"Accuracy {terminal.accuracy_of(report)} over {count(report.classes, 'class')}, {source}."
    if report.old_class_change:
        sentence += f" The earlier classes changed by {terminal.points(report.old_class_change)} points."
    return sentence
