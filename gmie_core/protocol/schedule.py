"""Which images each session teaches, and which ones score it."""

import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from gmie_core.protocol.datasets import Dataset, ProtocolError, Sample, group_by_label
from gmie_core.protocol.shot_lists import read_shots

BENCHMARKS = {"cifar100": (60, 5), "miniimagenet": (60, 5), "cub200": (100, 10)}
"""The field's base classes and ways."""
SHOTS = 5


@dataclass(frozen=True)
class Schedule:
    """`classes` holds each session's labels, the base session's first. `listed` are prescribed shots."""

    classes: list[list[int]]
    pools: dict[int, list[Sample]]
    listed: dict[int, list[Sample]]
    test: list[Sample]
    shots: int
    base_images: int | None
    held_out: int

    @property
    def new_classes(self) -> list[int]:
        return list(chain.from_iterable(self.classes[1:]))

    def sessions(self, seed: int, shots: int | None = None) -> list[list[Sample]]:
        """Each session's images. A larger `shots` keeps the shots of a smaller one, listed ones first."""
        sessions = [
            [sample for label in self.classes[0] for sample in self._draw(label, self.base_images, seed)]
        ]
        for labels in self.classes[1:]:
            counts = {label: shots or len(self.listed.get(label, [])) or self.shots for label in labels}
            sessions.append([sample for label in labels for sample in self._draw(label, counts[label], seed)])
        return sessions

    def _draw(self, label: int, count: int | None, seed: int) -> list[Sample]:
        listed = self.listed.get(label, [])
        if count is None:
            return listed or self.pools[label]
        taken = set(listed)
        rest = [sample for sample in _shuffled(self.pools[label], f"{seed}/{label}") if sample not in taken]
        return (listed + rest)[:count]


def make_schedule(
    dataset: Dataset,
    *,
    shots_from: Path | None = None,
    base_classes: int | None = None,
    ways: int | None = None,
    shots: int | None = None,
    base_images: int | None = None,
    test_images: int | None = None,
    held_out: int = 0,
) -> Schedule:
    """Lay out the sessions. With `held_out`, that many training images a class replace the test images."""
    listed: dict[int, list[Sample]] = {}
    if shots_from is None:
        classes = _split_classes(dataset, base_classes, ways)
    elif base_classes or ways or shots:
        raise ProtocolError("A list of shots sets the base classes, ways and shots. Leave those options out.")
    else:
        sessions = read_shots(shots_from, dataset)
        listed = group_by_label(chain.from_iterable(sessions))
        classes = [sorted({sample.label for sample in session}) for session in sessions]
        if len(listed) < sum(map(len, classes)):
            raise ProtocolError(f"{shots_from} teaches a class in two sessions. List each class in one.")
        classes[0] = classes[0] or [label for label in range(len(dataset.classes)) if label not in listed]
        if not classes[0]:
            raise ProtocolError(f"{shots_from} leaves no base class. List the base images as session 1.")

    taught, new = set(chain.from_iterable(classes)), set(chain.from_iterable(classes[1:]))
    train, test = dataset.train, dataset.test
    if held_out:
        train, test = hold_out(dataset, held_out, taught, [s for label in new for s in listed.get(label, [])])
        remaining = set(train)
        listed = {
            label: [sample for sample in group if sample in remaining] for label, group in listed.items()
        }
    test = [sample for sample in test if sample.label in taught]
    if not {sample.label for sample in test} & set(classes[0]):
        raise ProtocolError(
            "The base classes have no test images. Add test/ beside train/, or use --held-out."
        )
    if test_images:
        groups = group_by_label(test).items()
        test = [sample for label, group in groups for sample in _shuffled(group, label)[:test_images]]

    pools, shots = group_by_label(train), shots or SHOTS
    for label in sorted(new - listed.keys()):
        if len(pools[label]) < shots:
            raise ProtocolError(
                f"{dataset.classes[label]!r} has {len(pools[label])} training images, too few for {shots} "
                "shots. Add images, or lower --shots."
            )
    return Schedule(classes, pools, listed, test, shots, base_images, held_out)


def hold_out(
    dataset: Dataset, count: int, labels: Collection[int], keep: Iterable[Sample] = ()
) -> tuple[list[Sample], list[Sample]]:
    """Split the training images of `labels` into those to teach and `count` a class to score.

    No seed moves the choice, so the benchmark scores the very images that base training left out.
    """
    samples, kept, held = [sample for sample in dataset.train if sample.label in labels], set(keep), set()
    for label, group in group_by_label(samples).items():
        if len(group) <= count:
            raise ProtocolError(
                f"{dataset.classes[label]!r} has {len(group)} training images, too few to hold out {count}. "
                "Lower --held-out."
            )
        held.update([sample for sample in _shuffled(group, label) if sample not in kept][:count])
    return [s for s in samples if s not in held], [s for s in samples if s in held]


def _split_classes(dataset: Dataset, base: int | None, ways: int | None) -> list[list[int]]:
    total = len(dataset.classes)
    if dataset.name in BENCHMARKS:
        usual_base, usual_ways = BENCHMARKS[dataset.name]
        base, ways = base or usual_base, ways or usual_ways
    else:
        ways = ways or min(5, total // 2)
        base = base or max(1, total - max(1, total // 2 // ways) * ways)
    if base > total:
        raise ProtocolError(f"The data has {total} classes, not {base}. Lower --base-classes.")
    return [list(range(base)), *(list(range(at, min(at + ways, total))) for at in range(base, total, ways))]


def _shuffled(samples: list[Sample], seed: int | str) -> list[Sample]:
    return random.Random(seed).sample(samples, len(samples))
