"""Teach every class of a folder over HTTP, one at a time from five photos, and measure through predict.

python -m benchmarks.grocery FOLDER [--backbone NAME] [--seeds N]      (FOLDER holds train/ and test/)

A seed's shots are those of `gmie bench folders FOLDER --base-images 5`.
"""

import argparse
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from statistics import fmean

from gmie_core.protocol.datasets import Dataset, group_by_label, load_dataset
from gmie_core.protocol.schedule import make_schedule
from tests.support.api import Api
from tests.support.processes import Server

SHOTS = 5


def measure(
    api: Api, dataset: Dataset, labels: Iterable[int], seed: int, *, send_tests: bool
) -> tuple[float, float]:
    """The accuracy and the served accuracy, as a client measures them."""
    sessions = make_schedule(dataset, shots=SHOTS, base_images=SHOTS).sessions(seed)
    shots, samples, tests = group_by_label(chain.from_iterable(sessions)), group_by_label(dataset.test), {}
    for label in labels:
        name = dataset.classes[label]
        tests[name] = [sample.read() for sample in samples[label]]
        api.teach(name, [shot.read() for shot in shots[label]], tests[name] if send_tests else ())
    answers = [(name, answer) for name, photos in tests.items() for answer in api.predict(photos)]
    return (
        fmean(answer["top"][0]["label"] == name for name, answer in answers),
        fmean(answer["label"] == name for name, answer in answers),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backbone", default="default")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    dataset = load_dataset("folders", options.folder)
    with tempfile.TemporaryDirectory() as scratch, Server(scratch, backbone=options.backbone) as server:
        for seed in range(options.seeds):
            api = Api.fresh(server)
            accuracy, served = measure(api, dataset, range(len(dataset.classes)), seed, send_tests=False)
            row = api.items("/accuracy")[-1]
            print(
                f"seed {seed}: accuracy {accuracy:.2%}, served {served:.2%}; estimated from the shots of "
                f"{row['classes_evaluated']} classes {row['accuracy']:.2%} and {row['served_accuracy']:.2%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
