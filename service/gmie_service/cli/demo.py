"""`gmie demo`: the whole job on a service that is thrown away afterwards."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import httpx
import psutil
import typer
from rich.text import Text

from gmie_client import Client
from gmie_client.cli import terminal
from gmie_client.cli.history import print_history
from gmie_client.cli.jobs import print_job, run_with_progress
from gmie_client.cli.predict import classify, print_predictions
from gmie_client.cli.terminal import UsageError, count, out
from gmie_client.uploads import files_under

# Any other setting could point the demo at a real database, store or broker.
INHERITED_SETTINGS = {"GMIE_BACKBONE", "GMIE_CACHE_DIR", "GMIE_DEVICE", "GMIE_RUNTIME", "GMIE_THREADS"}


def demo(
    folder: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="Class folders to use instead of drawings."),
    ] = None,
    keep_open: Annotated[
        bool, typer.Option("--keep-open", help="Keep the service up at the end, to look at its page.")
    ] = False,
) -> None:
    """Teach, classify and read the accuracy history on a throwaway service."""
    from gmie_service.demo import photos as demo_photos

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up, as after Ctrl-C
    with terminal.errors_as_messages(), TemporaryDirectory(prefix="gmie-demo-") as temporary:
        photos = Path(temporary, "photos")
        sessions = demo_photos.borrow(folder, photos) if folder else demo_photos.draw(photos)
        _step("Start a throwaway service")
        with _service(Path(temporary, "data")) as url, Client(url) as client:
            out.print(f"It is at {url}.")
            for session in sessions:
                _teach(client, session)

            _step("Classify photos that it has never seen", "gmie predict")
            predictions = classify(client, sorted((photos / "new").iterdir()), top_k=2)
            for result in predictions.results:
                result.filename = Path(result.filename or "").name
            print_predictions(predictions)

            _step("Read the accuracy history", "gmie history")
            print_history(client.history())
            if keep_open:
                out.print(
                    f"\nThe page is at {url}, and photos to try are in {photos / 'new'}.", soft_wrap=True
                )
                out.print("Ctrl-C ends the demo.")
                signal.pause()
    out.print("\nThe service and its data are gone. `gmie serve` starts one that keeps them.")


def _step(title: str, command: str = "") -> None:
    out.print()
    out.rule(Text(f"{title} ({command})" if command else title, "bold cyan"), align="left", style="dim")


def _teach(client: Client, session: Path) -> None:
    names = list((session / "train").iterdir())
    _step(f"Teach {count(len(names), 'class')}", "gmie teach")
    print_job(run_with_progress(partial(client.teach_folders, session), list(files_under(session))))


@contextmanager
def _service(folder: Path) -> Iterator[str]:
    """Run `gmie serve` on a free port, with its data in `folder`, and give its address once it is ready."""
    command = [
        sys.executable,
        "-m",
        "gmie_service.cli.main",
        "serve",
        "--port",
        "0",
        "--data-dir",
        str(folder),
    ]
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("GMIE_") or name in INHERITED_SETTINGS
    }
    # Its errors, and the bar of a first download, go to the terminal.
    process = subprocess.Popen(
        command, env=environment | {"GMIE_LOG_LEVEL": "error"}, stdout=subprocess.DEVNULL
    )
    try:
        yield _address_when_ready(process)
    finally:
        process.terminate()
        process.wait()


def _address_when_ready(process: subprocess.Popen[bytes]) -> str:
    out.print("Loading the backbone. The first time, it is downloaded and converted.")
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None:
            with suppress(httpx.TransportError, psutil.NoSuchProcess):
                for each in psutil.Process(process.pid).net_connections():
                    if each.status != psutil.CONN_LISTEN:
                        continue
                    url = f"http://127.0.0.1:{each.laddr[1]}"
                    reply = http.get(f"{url}/health/ready")
                    if reply.is_success:
                        return url
                    if reply.json().get("code") != "loading":
                        raise UsageError(reply.json()["detail"])
            time.sleep(0.2)
    raise UsageError("The service did not start. Its own message above says why.")
