"""Following a job in a terminal, and saying how it ended."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column

from gmie_client.cli import terminal
from gmie_client.cli.terminal import count, out, percent, plain
from gmie_client.models import Figures, Job

DryRun = Annotated[bool, typer.Option("--dry-run", help="Report accuracy and warnings, and change nothing.")]


def run_with_progress(send: Callable[..., Job], files: Sequence[Path] = ()) -> Job:
    """Call a job method of the client, with a bar for the upload of `files` and then for the job."""
    size = sum(file.stat().st_size for file in files)
    accepted: Job | None = None
    with terminal.progress_bar() as bar:
        task = bar.add_task("Sending", total=1)

        def on_upload(sent: int) -> None:
            if size:
                description = "Uploading" if sent < size else "Checking the photos"
                bar.update(task, description=description, completed=min(sent / size, 0.99))

        def on_progress(job: Job) -> None:
            nonlocal accepted
            if job.status == "queued" and job.error and job.error != (accepted and accepted.error):
                terminal.warn(job.error)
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


def print_job(job: Job, as_json: bool = False) -> None:
    if as_json:
        return terminal.print_json(job)
    if job.dry_run:
        outcome = "Dry run: nothing was changed."
    elif job.version is None:
        outcome = "No version was made."
    else:
        outcome = (
            f"Version {job.version} {'is active' if job.activated else 'is registered, but not active'}."
        )
    found = job.classes_found
    if job.version and found:
        taught = f"'{found[0].name}'" if len(found) == 1 else count(len(found), "class")
        outcome = f"Taught {taught}. {outcome}"
    elif job.summary:
        outcome = f"{job.summary}. {outcome}"
    out.print(plain(outcome), style="bold", soft_wrap=True)
    if job.dry_run or len(found) > 1:
        counts = (Column(title, justify="right") for title in ("Shots", "Test photos"))
        table = terminal.table(Column("Class", overflow="fold"), *counts)
        for each in found:
            table.add_row(plain(each.name), f"{each.images:,}", f"{each.test_images:,}")
        terminal.print_table(table)
    if job.report_before and job.kind in ("backbone", "region"):
        out.print(f"Before: accuracy {terminal.accuracy_of(job.report_before)}.")
    if job.report:
        out.print(_describe_accuracy(job.report), soft_wrap=True)
    for warning in job.warnings:
        terminal.warn(warning)
    return None


def _describe_accuracy(report: Figures) -> str:
    if report.served_accuracy is None:
        return "No accuracy yet: that needs test photos, or shots of a class from more than one scene."
    images = report.served_images or 0
    measured = report.evaluation == "holdout"
    source = (
        f"measured on {count(images, 'test photo')}"
        if measured
        else f"estimated from {count(images, 'shot')}"
    )
    sentences = [f"Accuracy {terminal.accuracy_of(report)} over {count(report.classes, 'class')}, {source}."]
    if report.unknown_rate:
        sentences.append(f"{percent(report.unknown_rate)} were called unknown, which counts as wrong.")
    if report.served_change:
        sentences.append(f"The earlier classes changed by {terminal.points(report.served_change)} points.")
    return " ".join(sentences)
