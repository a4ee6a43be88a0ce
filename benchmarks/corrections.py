"""What single corrections add to the disk, besides the photos themselves."""

from itertools import chain, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.harness import MB, class_folders, print_table
from benchmarks.scaling import SHOTS, stored_bytes
from tests.support.api import Api, ok, parts
from tests.support.pictures import zipped
from tests.support.processes import Server


def main(
    data: Annotated[Path, typer.Argument(help="Holds grocery/.")],
    corrections: Annotated[int, typer.Option(min=1, max=2000)] = 2000,
    backbone: str = "default",
) -> None:
    train, test = class_folders(data, "train"), class_folders(data, "test")
    shots = {f"{path.parent.name}/{path.name}": path.read_bytes() for each in train for path in each[:SHOTS]}
    in_turn = zip_longest(*(first[SHOTS:] + second for first, second in zip(train, test, strict=True)))
    photos = list(filter(None, chain.from_iterable(in_turn)))[:corrections]
    with TemporaryDirectory() as folder, Server(folder, backbone=backbone) as server, Api(server) as api:
        api.timeout = 3600  # type: ignore[assignment]
        ok(api.post("/sessions", files={"archive": zipped(shots)}, params={"wait": 3600}))
        server.terminate()  # which folds the database's log into its file
        before = stored_bytes(server.data_dir)
        server.start()
        for path in photos:
            files = parts("images", [path.read_bytes()])
            api.run("POST", "/corrections", data={"name": path.parent.name}, files=files)
        server.terminate()
        added = stored_bytes(server.data_dir) - before - sum(path.stat().st_size for path in photos)
    row = [len(train), f"{len(photos):,}", f"{added / MB:,.0f}", f"{added / len(photos) / 1000:,.0f}"]
    print_table(["Classes", "Corrections", "Added, MB", "Each, KB"], [row])


if __name__ == "__main__":
    typer.run(main)
