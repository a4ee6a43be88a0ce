"""The `gmie` command."""

from collections.abc import Callable

import typer

from gmie_client.cli.history import history
from gmie_client.cli.predict import predict
from gmie_client.cli.teach import teach
from gmie_service.cli import keys
from gmie_service.cli.bench import bench
from gmie_service.cli.demo import demo
from gmie_service.cli.maintenance import backup, prune, restore
from gmie_service.cli.serve import serve, worker
from gmie_service.cli.train_base import train_base

app = typer.Typer(
    help="An image classifier that you teach by example.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Run": (serve, worker, demo),
    "Use a running service": (teach, predict, history),
    "Look after an installation": (backup, restore, prune),
    "Check the paper": (bench, train_base),
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(keys.app, name="keys", rich_help_panel="Look after an installation")

if __name__ == "__main__":
    app(prog_name="gmie")
