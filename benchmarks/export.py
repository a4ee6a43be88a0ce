"""How often an exported file, run by onnxruntime alone, gives the service's label."""

import json
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.harness import class_folders, teach_groceries
from tests.support.api import Api
from tests.support.processes import Server

STANDALONE = """
import json, os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime
from PIL import Image, ImageOps
session = onnxruntime.InferenceSession(sys.argv[1])
images = (numpy.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB")) for path in sys.argv[2:])
print(json.dumps([session.run(["label"], {"image": image})[0][0] or None for image in images]))
"""


def main(
    data: Annotated[Path, typer.Argument(help="Holds grocery/.")],
    classes: int = 40,
    photos: int = 500,
    backbone: str = "default",
) -> None:
    """The photos are drawn from all 81 classes, so some are of classes that were not taught."""
    paths = random.Random(0).sample(
        [path for folder in class_folders(data, "test") for path in folder], photos
    )
    with TemporaryDirectory() as folder:
        file = Path(folder, "classifier.onnx")
        with Server(folder, backbone=backbone) as server, Api(server) as api:
            teach_groceries(server, data, classes)
            served = [result["label"] for result in api.predict([path.read_bytes() for path in paths])]
            file.write_bytes(api.get(f"/versions/{classes}/export").raise_for_status().content)
        exported = json.loads(subprocess.check_output([sys.executable, "-c", STANDALONE, file, *paths]))
        same = sum(ours == theirs for ours, theirs in zip(served, exported, strict=True))
        print(f"{same} of {photos} labels agree; the service called {served.count(None)} unknown.")
        print(f"The file has {file.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    typer.run(main)
