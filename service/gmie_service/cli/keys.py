"""`gmie keys`: works on the database itself, so it also helps when every key is lost."""

from typing import Annotated, Literal

import typer

from gmie_client.cli.terminal import err, out, plain, table
from gmie_service.cli.installation import DataDir, installed

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


@app.command()
def create(
    role: Annotated[Literal["predict", "teach", "admin"], typer.Option()],
    project: Annotated[
        str | None, typer.Option("--project", "-p", help="Without it, the key opens every project.")
    ] = None,
    label: Annotated[str, typer.Option(help="Who or what it is for.")] = "",
    data_dir: DataDir = None,
) -> None:
    """Print a new key. Once there is one, every request needs a key."""
    from gmie_service.registry import keys

    with installed(data_dir) as registry, registry.database.write() as session:
        key, secret = keys.issue(session, role, project, plain(label))
    err.print(f"Key {key.id}, shown only once:")
    print(secret)


@app.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """Show the keys, without their secrets."""
    from gmie_service.registry import keys

    rows = table("Id", "Role", "Project", "Label", "State")
    rows.columns[0].no_wrap = True
    with installed(data_dir) as registry, registry.database.read() as session:
        for key in keys.listed(session):
            rows.add_row(
                key.id,
                key.role,
                key.project or "(all)",
                plain(key.label),
                "revoked" if key.revoked else "valid",
            )
    out.print(rows)


@app.command()
def revoke(key_id: str, data_dir: DataDir = None) -> None:
    """Make a key stop working."""
    from gmie_service.registry import keys

    with installed(data_dir) as registry, registry.database.write() as session:
        keys.revoke(session, key_id)
    out.print(f"Revoked {key_id}.")
