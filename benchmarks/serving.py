"""Throughput and latency over loopback, beside LitServe."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import httpx
import torch
import typer

from benchmarks.harness import PHONE_PHOTO, load, print_table, shop_photos, teach_groceries
from gmie_core.vision.cores import available_cores
from tests.support.processes import Process, Server, free_port

CLIENTS = 16


class Peer(Process):
    def __init__(self, folder: str, packages: Path, options: str) -> None:
        self.port = free_port()
        path = os.pathsep.join([str(Path(__file__).parents[1]), str(packages.resolve())])
        command = [sys.executable, "-m", "benchmarks.litserve_peer", self.port, *options.split()]
        super().__init__(command, folder, env=os.environ | {"PYTHONPATH": path}, cwd=folder)

    def is_ready(self) -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/health").status_code == 200
        return False


def numbered(jpeg: bytes) -> Iterator[bytes]:
    """Copies that differ in a comment: re-encoding would change what it costs to decode them."""
    return map(lambda n: b"\xff\xd8\xff\xfe\x00\x0a%08d%b" % (n, jpeg[2:]), count())  # noqa: C417


def measure(port: int, data: Path, seconds: float) -> list[float]:
    """Images/s for the small and the phone photos, then one client's median milliseconds for each."""
    rates, latencies = [], []
    for images in (cycle(shop_photos(data)), numbered((data / PHONE_PHOTO).read_bytes())):
        load(port, images, CLIENTS, 0.5)
        started = time.perf_counter()
        rates.append(len(load(port, images, CLIENTS, seconds)) / (time.perf_counter() - started))
        latencies.append(1000 * median(load(port, images, 1, seconds / 2)))
    return rates + latencies


def main(
    data: Annotated[Path, typer.Argument(help="Holds grocery/ and formats/.")],
    peer: Annotated[Path, typer.Argument(help="From `pip install --no-deps --target PEER litserve pyzmq`.")],
    seconds: float = 10,
) -> None:
    cores = available_cores()
    setups = {
        "one worker, no batches": "",
        "one worker, batches of 8": "--batch 8",
        "a worker per core, no batches": f"--workers {cores}",
        "a worker per core, batches of 8": f"--workers {cores} --batch 8",
    }
    # Emulated bfloat16 is far slower than float32.
    shortcuts = "--draft --bfloat16" if torch.cpu._is_avx512_bf16_supported() else "--draft"
    our_runs = []
    with TemporaryDirectory() as folder, Server(folder) as server:
        teach_groceries(server, data, 10)

        def take_turns(options: str) -> list[float]:
            """gmie runs before each set-up of the peer, so that a drift of the machine meets both."""
            our_runs.append(measure(server.port, data, seconds))
            with Peer(folder, peer, options) as process:
                return measure(process.port, data, seconds)

        theirs = {f"LitServe, {name}": take_turns(options) for name, options in setups.items()}
        tuned = [take_turns(shortcuts), take_turns(f"--workers {cores} --batch 8 {shortcuts}")]
    ours = [median(column) for column in zip(*our_runs, strict=True)]

    def best(runs: list[list[float]]) -> list[float]:
        return [
            pick(column) for pick, column in zip((max, max, min, min), zip(*runs, strict=True), strict=True)
        ]

    def ratios(runs: list[list[float]]) -> list[str]:
        return [f"{mine / other:.2f}" for mine, other in zip(ours, best(runs), strict=True)]

    rows = {
        f"gmie, median of {len(our_runs)}": ours,
        **theirs,
        f"LitServe, tuned by hand ({shortcuts})": best(tuned),
    }
    print_table(
        ["", "348 px, images/s", "8 MP, images/s", "348 px, ms", "8 MP, ms"],
        [
            *([name, *(f"{value:.1f}" for value in values)] for name, values in rows.items()),
            ["gmie / LitServe's best", *ratios([*theirs.values()])],
            ["gmie / LitServe tuned by hand", *ratios(tuned)],
        ],
    )


if __name__ == "__main__":
    typer.run(main)
