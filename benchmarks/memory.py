"""Memory of the API and its embedded worker, over varied predictions and then the costliest requests."""

import io
import random
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from PIL import Image

from benchmarks.harness import (
    PHONE_PHOTO,
    load,
    memory,
    peak_during,
    print_table,
    shop_photos,
    teach_groceries,
)
from tests.support.api import Api
from tests.support.processes import Server


def encoded(photo: bytes, size: tuple[int, int], kind: str) -> bytes:
    file = io.BytesIO()
    Image.open(io.BytesIO(photo)).resize(size).save(file, kind, compress_level=1)
    return file.getvalue()


def varied_images(data: Path) -> list[bytes]:
    """Shop photos as they are, every sample format, and random sizes in four formats."""
    chance = random.Random(0)
    photos = shop_photos(data)
    samples = [path for path in data.glob("formats/*/*") if path.stem not in ("LICENSE", "README")]
    resized = [
        encoded(photo, (chance.randint(50, 2000), chance.randint(50, 2000)), kind)
        for photo, kind in zip(photos[::10], cycle(["JPEG", "PNG", "BMP", "TIFF"]))
    ]
    images = [*photos[::2], *(path.read_bytes() for path in sorted(samples)), *resized]
    chance.shuffle(images)
    return images


def main(
    data: Annotated[Path, typer.Argument(help="Holds grocery/ and formats/.")], predictions: int = 5000
) -> None:
    images = cycle(varied_images(data))
    phone = (data / PHONE_PHOTO).read_bytes()
    with TemporaryDirectory() as folder, Server(folder, backbone="default") as server, Api(server) as api:
        teach_groceries(server, data, 10)
        rows = [["Ten classes taught", *memory(server)]]
        for fifth in range(1, 6):
            load(server.port, islice(images, predictions // 5), clients=16)
            rows.append([f"After {fifth * predictions // 5:,} predictions", *memory(server)])
        actions = {
            f"Peak: eight 50 MP {kind}s at once": partial(
                load, server.port, iter([encoded(phone, (8160, 6120), kind)] * 8), clients=8
            )
            for kind in ("JPEG", "PNG")
        } | {
            "Peak: an export": lambda: api.get("/versions/10/export").raise_for_status(),
            "Peak: four explanations": lambda: api.predict([phone] * 4, explain=True),
        }
        rows += [[name, *peak_during(server, action)] for name, action in actions.items()]
    print_table(["", "Resident, MB", "Shared pages once, MB"], rows)


if __name__ == "__main__":
    typer.run(main)
