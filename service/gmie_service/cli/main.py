"""The `gmie` command."""

from collections.abc import Callable

from gmie_client.cli.main import create_app
from gmie_service.cli import keys
from gmie_service.cli.bench import bench
from gmie_service.cli.demo import demo
from gmie_service.cli.gpu import gpu_check
from gmie_service.cli.maintenance import backup, prune, restore
from gmie_service.cli.serve import serve, worker
from gmie_service.cli.train_base import train_base

app = create_app()

PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Run": (serve, worker, demo),
    "Look after an installation": (backup, restore, prune, gpu_check),
    "Check the paper": (bench, train_base),
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(keys.app, name="keys", rich_help_panel="Look after an installation")

if __name__ == "__main__":
    app(prog_name="gmie")
