"""Throughput and latency over loopback, beside LitServe with the same networks."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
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
ENGINES = {
    "float32": "eager float32",
    "bfloat16": "eager bfloat16",
    "int8": "ONNX Runtime's stock int8",
    "openvino": "OpenVINO",
}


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


def measure(port: int, data: Path, seconds: float, quick: bool) -> dict[str, float]:
    """Images a second at 16 clients and, unless `quick`, one client's median milliseconds."""
    photos = {"348 px": cycle(shop_photos(data))}
    if not quick:
        photos["8 MP"] = numbered((data / PHONE_PHOTO).read_bytes())
    figures = {}
    for kind, images in photos.items():
        load(port, images, 2 * available_cores(), 1)
        started = time.perf_counter()
        answered = len(load(port, images, CLIENTS, seconds))
        figures[f"{kind}, images/s"] = answered / (time.perf_counter() - started)
        if not quick:
            figures[f"{kind}, ms"] = 1000 * median(load(port, images, 1, seconds / 2))
    return figures


def set_ups(engine: str, quick: bool) -> list[str]:
    """A worker on each core gives the most images a second. Only torch takes batches."""
    each_core = f"{engine} --workers {available_cores()}"
    if quick:
        return [each_core]
    unbatched = [each_core, engine]
    return [*unbatched, *(f"{options} --batch 8" for options in unbatched if "float" in engine)]


def medians(runs: list[dict[str, float]]) -> dict[str, float]:
    return {column: median(run[column] for run in runs) for column in runs[0]}


def best(runs: list[dict[str, float]]) -> dict[str, float]:
    return {
        column: (min if column.endswith("ms") else max)(run[column] for run in runs) for column in runs[0]
    }


def print_comparison(ours: str, figures: dict[str, dict[str, float]]) -> None:
    rows = [[name, *(f"{value:.1f}" for value in run.values())] for name, run in figures.items()]
    for name, run in figures.items():
        if name != ours:
            rows.append([f"{ours} / {name}", *(f"{figures[ours][key] / run[key]:.2f}" for key in run)])
    print_table(["", *figures[ours]], rows)


def beside_litserve(data: Path, peer: Path, seconds: float, quick: bool) -> None:
    """gmie runs before each set-up of the peer, so that a drift of the machine meets both."""
    ours, theirs = [], defaultdict(list)
    with TemporaryDirectory() as folder, Server(folder, backbone="default") as server:
        teach_groceries(server, data, 10)
        for engine, name in ENGINES.items():
            if engine == "bfloat16" and not torch.cpu._is_avx512_bf16_supported():
                continue  # emulated, it is far slower than float32
            for options in set_ups(engine, quick):
                ours.append(measure(server.port, data, seconds, quick))
                with Peer(folder, peer, options) as process:
                    theirs[f"LitServe, {name}"].append(measure(process.port, data, seconds, quick))
    print_comparison("gmie", {"gmie": medians(ours)} | {name: best(runs) for name, runs in theirs.items()})


def cost_of_colour(data: Path, seconds: float, quick: bool) -> None:
    """`light` beside its network alone, in turns."""
    runs = defaultdict(list)
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(Server(stack.enter_context(TemporaryDirectory()), backbone=name))
            for name in ("light", "dinov2-small")
        }
        for server in servers.values():
            teach_groceries(server, data, 10)
        for name in [*servers] * 3:
            runs[name].append(measure(servers[name].port, data, seconds / 3, quick))
    print_comparison("light", {name: medians(each) for name, each in runs.items()})


def main(
    data: Annotated[Path, typer.Argument(help="Holds grocery/ and formats/.")],
    peer: Annotated[
        Path, typer.Argument(help="From `pip install --no-deps --target PEER litserve pyzmq openvino`.")
    ],
    seconds: Annotated[float, typer.Option(help="For each measurement.")] = 10,
    quick: Annotated[bool, typer.Option(help="Only images a second, on small photos.")] = False,
) -> None:
    beside_litserve(data, peer, seconds, quick)
    cost_of_colour(data, seconds, quick)


if __name__ == "__main__":
    typer.run(main)
