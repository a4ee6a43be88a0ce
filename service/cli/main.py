"""The `gmie` command."""

from collections.abc import Callable

import typer

from service.cli import keys
from service.cli.bench import bench
from service.cli.demo import demo
from service.cli.history import history
from service.cli.predict import predict
from service.cli.serve import serve, worker
from service.cli.teach import teach
from service.cli.train_base import train_base
from service.cli.upkeep import backup, prune, restore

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
