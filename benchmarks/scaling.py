"""Teaching, predicting and starting with many classes. Synthetic embeddings fill the old ones."""

from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer

from benchmarks.harness import MB, class_folders, memory, post, print_table, seconds_of, shop_photos
from benchmarks.synthetic import queue_synthetic
from gmie_core.vision.embedding import Embedder, load_embedder
from tests.support.api import Api
from tests.support.processes import Server, eventually

SHOTS = 5


def stored_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def teach_and_recognise(api: Api, name: str, photos: list[bytes]) -> None:
    api.teach(name, photos)
    if api.best(photos[:1]) != [name]:
        raise RuntimeError(f"{name} was taught and is not recognised")


def measure(data: Path, embedder: Embedder, classes: int, repeats: int) -> list[object]:
    lessons = [[path.read_bytes() for path in folder[:SHOTS]] for folder in class_folders(data, "train")[::7]]
    with TemporaryDirectory() as folder:
        server = Server(folder, backbone=embedder.name)
        queue_synthetic(server.data_dir, embedder, "few", 10, SHOTS)
        queue_synthetic(server.data_dir, embedder, "many", classes, SHOTS)
        with server, Api(server, "many") as api, Api(server, "few") as few:
            eventually(lambda: api.items("/versions") and few.items("/versions"), 3600, 0.5)
            teach_and_recognise(api, "warm-up", lessons.pop())
            pairs = [
                (
                    seconds_of(partial(api.predict, photos)),
                    seconds_of(partial(teach_and_recognise, api, f"new {n}", photos)),
                )
                for n, photos in enumerate(lessons[:repeats])
            ]
            classify, teach = np.median(pairs, axis=0)
            with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
                in_turn = [
                    [post(connection, f"/v1/projects/{name}/predict", photo) for name in ("few", "many")]
                    for photo in shop_photos(data)[: 10 * repeats]
                ]
            at_ten, at_many = np.median(in_turn, axis=0)
            resident, _ = memory(server)
            server.terminate()
            before = stored_bytes(server.data_dir)
            start = seconds_of(server.start)
            api.teach("last", shop_photos(data)[-SHOTS:])
            server.terminate()
            added = stored_bytes(server.data_dir) - before - sum(map(len, shop_photos(data)[-SHOTS:]))
    return [
        f"{classes:,}",
        *(f"{1000 * classify:.0f}", f"{1000 * teach:.0f}", f"{teach / classify:.2f}"),
        *(f"{1000 * at_many:.1f}", f"{at_many / at_ten:.2f}", resident, f"{added / MB:.1f}", f"{start:.1f}"),
    ]


def main(
    data: Annotated[Path, typer.Argument(help="Holds grocery/.")],
    classes: str = "100,1000,10000",
    repeats: Annotated[int, typer.Option(min=1, max=11)] = 9,
) -> None:
    embedder = load_embedder("default")
    header = ["Classes", "Classify 5, ms", "Teach 5, ms", "Teach / classify", "Predict 1, ms"]
    header += ["Against 10 classes", "Resident, MB", "Stored per version, MB", "Warm start, s"]
    print_table(header, [measure(data, embedder, int(count), repeats) for count in classes.split(",")])


if __name__ == "__main__":
    typer.run(main)
