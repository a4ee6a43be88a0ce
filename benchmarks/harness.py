"""A light load generator, so that the client takes little of the cores it shares with the server."""

import time
import timeit
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil

from tests.support.api import Api
from tests.support.processes import Server

PREDICT = "/v1/projects/default/predict"
PHONE_PHOTO = "formats/exif_samples/iphone_hdr_YES.jpg"
MB = 1_000_000
_BOUNDARY = "benchmark-7f3a9c51e2d84b60"


def class_folders(data: Path, split: str) -> list[list[Path]]:
    return [sorted(folder.iterdir()) for folder in sorted((data / "grocery" / split).iterdir())]


def shop_photos(data: Path) -> list[bytes]:
    return [path.read_bytes() for folder in class_folders(data, "test") for path in folder]


def teach_groceries(server: Server, data: Path, classes: int) -> None:
    with Api(server) as api:
        for folder in class_folders(data, "train")[:classes]:
            api.teach(folder[0].parent.name, [path.read_bytes() for path in folder[:5]])


def post(connection: HTTPConnection, path: str, image: bytes) -> float:
    """Seconds until the whole reply has come."""
    head = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="images"; filename="photo"\r\n\r\n'
    body = b"".join([head.encode(), image, f"\r\n--{_BOUNDARY}--\r\n".encode()])
    started = time.perf_counter()
    connection.request("POST", path, body, {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"})
    reply = connection.getresponse()
    text = reply.read()
    if reply.status != 200:
        raise RuntimeError(f"{reply.status}: {text[:300]!r}")
    return time.perf_counter() - started


def load(port: int, images: Iterator[bytes], clients: int, seconds: float = float("inf")) -> list[float]:
    """Each client sends its next image when the last is answered. Returns every request's seconds.

    The clients share `images`, so it cannot be a generator, which only one thread may run.
    """
    deadline = time.perf_counter() + seconds

    def client(_: int) -> list[float]:
        latencies = []
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            while time.perf_counter() < deadline and (image := next(images, None)):
                latencies.append(post(connection, PREDICT, image))
        return latencies

    with ThreadPoolExecutor(clients) as pool:
        return [latency for latencies in pool.map(client, range(clients)) for latency in latencies]


def seconds_of(action: Callable[[], object], repeats: int = 1) -> float:
    """The quickest, which other work on the machine disturbs least."""
    return min(timeit.repeat(action, repeat=repeats, number=1))


def memory(server: Server) -> tuple[int, int]:
    """Megabytes of the API and its children: resident, and with the pages they share counted once."""
    api = psutil.Process(server.popen.pid)
    usage = [process.memory_full_info() for process in (api, *api.children(recursive=True))]
    shared = [each.rss - each.uss for each in usage]
    resident = sum(each.rss for each in usage)
    return resident // MB, (resident - sum(shared) + max(shared)) // MB


def peak_during(server: Server, action: Callable[[], object]) -> tuple[int, int]:
    readings = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(action)
        while not running.done():
            with suppress(psutil.NoSuchProcess):  # an export's child has just ended
                readings.append(memory(server))
            time.sleep(0.2)
        running.result()
    return max([*readings, memory(server)])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
