"""`gmie inbox`: review the photos that wait for a label."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.table import Column

from gmie_client import DEFAULT_URL, InboxLabel
from gmie_client.cli import terminal
from gmie_client.cli.jobs import DryRun, print_job, run_with_progress
from gmie_client.cli.photos import Encoding, files_to_send, the_archive
from gmie_client.cli.terminal import UsageError, count, out, percent, plain

EMPTY = (
    "The inbox is empty. Fill it with `gmie inbox add`, or `gmie projects change NAME --capture uncertain`."
)

app = typer.Typer()

Limit = Annotated[int, typer.Option(min=1, help="The most to list.")]


@app.callback(invoke_without_command=True)
def inbox(
    context: typer.Context,
    order: Annotated[Literal["uncertain", "newest"], typer.Option(help="Which come first.")] = "uncertain",
    only: Annotated[
        Literal["random", "feedback"] | None, typer.Option(help="The random share, or photos with feedback.")
    ] = None,
    limit: Limit = 50,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """List the photos that wait for a label, least certain first; or add, label or erase some."""
    if terminal.hands_on(context):
        return None
    with terminal.connect(url, key, project) as client:
        items = client.inbox(order, only=only, limit=limit)
    if as_json:
        return terminal.print_items(items)
    table = terminal.table(
        Column("Id", no_wrap=True),
        Column("Photo", overflow="fold"),
        Column("Seems to be", overflow="fold"),
        Column("Confidence", justify="right"),
        Column("Feedback", overflow="fold"),
    )
    for each in items:
        seems = "(unknown)" if each.unknown else each.label or ""
        table.add_row(
            each.id,
            plain(each.filename or ""),
            plain(seems),
            percent(each.confidence),
            plain(each.feedback or ""),
        )
    return terminal.print_table(table, "No such photo is in the inbox." if only else EMPTY)


@app.command()
def groups(
    limit: Limit = 20,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """List groups of photos that look alike, largest first."""
    with terminal.connect(url, key, project) as client:
        found, total = client.inbox_groups(limit), client.inbox_size()
    if as_json:
        return terminal.print_items(found)
    for group in found:
        doubt = "perhaps of a new class" if group.unknown else "of no one class"
        seems = f"seemingly '{plain(group.label)}'" if group.label else doubt
        out.print(f"{count(len(group.ids), 'photo')}, {seems}:", style="bold", soft_wrap=True)
        out.print(*group.ids, soft_wrap=True)
    if rest := total - sum(len(group.ids) for group in found):
        out.print(f"Not listed: {count(rest, 'photo')}.")
    return None if total else out.print(EMPTY, soft_wrap=True)


@app.command()
def add(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Photos, folders, or one archive.")],
    encoding: Encoding = None,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Put photos that have no label into the inbox."""
    with terminal.connect(url, key, project) as client:
        if archive := the_archive(paths):
            send, files = partial(client.add_archive_to_inbox, archive, encoding), [archive]
        else:
            send, files = partial(client.add_folders_to_inbox, paths), files_to_send(paths)
        client.get_project()  # A wrong address, key or project shows before a long upload.
        print_job(run_with_progress(send, files), as_json)


@app.command()
def save(
    ids: Annotated[list[str], typer.Argument(help="Ids from the list.")],
    into: Annotated[Path, typer.Option(file_okay=False, help="The folder.")] = Path(),
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
) -> None:
    """Save pictures of these photos as ID.jpg, to look at them."""
    with terminal.connect(url, key, project) as client:
        for item_id in ids:
            picture = client.inbox_thumbnail(item_id, 1024)
            into.mkdir(parents=True, exist_ok=True)
            terminal.new_file(into / f"{item_id}.jpg").write_bytes(picture)
    out.print(f"Saved {count(len(ids), 'picture')} in '{plain(into)}'.", soft_wrap=True)


@app.command()
def label(
    ids: Annotated[list[str], typer.Argument(help="Ids from the list.")],
    name: Annotated[
        str | None, typer.Option("--name", "-n", help="The class, old or new, that they show.")
    ] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Give each its feedback, or else the class that it seems to be.")
    ] = False,
    negative: Annotated[bool, typer.Option("--negative", help="They show none of the classes.")] = False,
    test: Annotated[
        bool, typer.Option("--test", help="Keep them to measure accuracy; do not learn them.")
    ] = False,
    dry_run: DryRun = False,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
    as_json: terminal.AsJson = False,
) -> None:
    """Learn photos of the inbox, as one version."""
    with terminal.connect(url, key, project) as client:
        if [name is not None, accept, negative].count(True) != 1 or (negative and test):
            raise UsageError("Give one of --name, --accept and --negative. --test goes with the first two.")
        role: Literal["shot", "test"] = "test" if test else "shot"
        if name is not None:
            labels = [InboxLabel(ids=ids, name=terminal.valid_text(name, "--name"), role=role)]
        elif negative:
            labels = [InboxLabel(ids=ids, role="negative")]
        else:
            labels = []
            for item in map(client.inbox_item, ids):
                if (accepted := item.feedback or item.label) is None:
                    raise UsageError(f"Photo {item.id} has no class to accept. Label it with --name.")
                labels.append(InboxLabel(ids=[item.id], name=accepted, role=role))
        print_job(run_with_progress(partial(client.label_inbox, labels, dry_run=dry_run)), as_json)


@app.command()
def erase(
    ids: Annotated[list[str] | None, typer.Argument(help="Ids from the list.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Empty the whole inbox.")] = False,
    url: terminal.Url = DEFAULT_URL,
    key: terminal.Key = None,
    project: terminal.ProjectName = "default",
) -> None:
    """Erase photos from the inbox for good."""
    with terminal.connect(url, key, project) as client:
        if bool(ids) == everything:
            raise UsageError("Give either ids or --all.")
        if ids:
            client.erase_from_inbox(ids)
        else:
            client.empty_inbox()
    out.print("Those photos are no longer in the inbox." if ids else "The inbox is empty.")
