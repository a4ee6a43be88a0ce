"""Teach every class of a folder over HTTP, one at a time from five photos, and measure through predict.

python -m benchmarks.grocery FOLDER [--seeds N]      (FOLDER holds train/ and test/)
"""

import argparse
import random
import tempfile
from pathlib import Path

from tests.support.api import Api
from tests.support.processes import Server

SHOTS = 5


def measure(api: Api, folder: Path, names: list[str], seed: int) -> tuple[float, dict]:
    """Top-1 accuracy as a client measures it, and the last row of the history."""
    chance, tests = random.Random(seed), {}
    for name in names:
        shots = chance.sample(sorted((folder / "train" / name).iterdir()), SHOTS)
        tests[name] = [path.read_bytes() for path in sorted((folder / "test" / name).iterdir())]
        api.teach(name, [path.read_bytes() for path in shots], tests[name])
    right = [answer == name for name, photos in tests.items() for answer in api.best(photos)]
    return sum(right) / len(right), api.items("/accuracy")[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    names = sorted(path.name for path in (options.folder / "train").iterdir())
    with tempfile.TemporaryDirectory() as scratch, Server(scratch) as server:
        for seed in range(options.seeds):
            api = Api.fresh(server)
            measured, row = measure(api, options.folder, names, seed)
            estimate = api.items("/accuracy", evaluation="cross_validation")[-1]["accuracy"]
            print(
                f"seed {seed}: {row['classes']} classes, {row['images']} photos, predict {measured:.2%}, "
                f"history {row['accuracy']:.2%}, estimate from the shots {estimate:.2%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
