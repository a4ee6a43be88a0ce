"""One large ZIP of drawn images: its time and memory, and how predictions fare meanwhile."""

import time
import zipfile
from itertools import cycle, product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer

from benchmarks.harness import MB, load, peak_during, print_table
from tests.support.api import Api, ok
from tests.support.pictures import drawing, drawings
from tests.support.processes import Server, eventually

MAX_SECONDS = 4 * 3600


def main(classes: int = 100, images_per_class: int = 500) -> None:
    with TemporaryDirectory() as folder, Server(folder) as server, Api(server) as api:
        archive = Path(folder, "photos.zip")
        with zipfile.ZipFile(archive, "w") as writer:
            for kind, index in product(range(classes), range(images_per_class)):
                writer.writestr(f"kind {kind}/{index}.jpg", drawing(kind, index))
        api.teach_kinds(0, 1)
        bulk = Api.fresh(server)

        def latency() -> float:
            return 1000 * median(load(server.port, cycle(drawings(0, 50)), clients=1, seconds=10))

        def upload() -> None:
            with archive.open("rb") as file:
                ok(bulk.post("/sessions", files={"archive": file}, timeout=None), 202)

        def learn() -> None:
            eventually(lambda: not bulk.items("/jobs", unfinished=True), MAX_SECONDS, 1)

        idle, started = latency(), time.perf_counter()
        peaks = [peak_during(server, upload)]
        accepted, busy = time.perf_counter(), latency()
        peaks.append(peak_during(server, learn))
        ended = time.perf_counter()
        learned = sum(each["images"] for each in bulk.items("/classes") if each["status"] == "active")
        print_table(
            ["", ""],
            [
                ["Images learned", f"{learned:,} of {classes * images_per_class:,}"],
                ["The ZIP, MB", archive.stat().st_size // MB],
                ["Until 202, s", round(accepted - started)],
                ["From then until the version, s", round(ended - accepted)],
                ["Peak resident, MB", max(peaks)[0]],
                ["One prediction: idle, and during the job, ms", f"{idle:.0f}, {busy:.0f}"],
            ],
        )


if __name__ == "__main__":
    typer.run(main)
