"""Measure the estimate, "unknown", confidence and the warnings on real photos, at default settings.

python -m benchmarks.trust FOLDER [--backbone NAME] [--seeds N]

FOLDER holds grocery/, steel/ and cifar100/. Embeddings are kept in the cache of `gmie bench`.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from statistics import mean

import torch
from torch import Tensor

from gmie_core.method import CrossValidation, Head, State, calibrate, cross_validate, run_session
from gmie_core.method.diagnosis import lookalikes, outliers, suspicion
from gmie_core.method.held_out import HeldOut
from gmie_core.method.scenes import find_scenes
from gmie_core.method.validation import hold_out
from gmie_core.protocol.datasets import Sample, group_by_label, load_dataset
from gmie_core.protocol.embeddings import Embeddings
from gmie_core.protocol.schedule import make_schedule
from gmie_core.vision.embedding import Embedder, load_embedder
from gmie_core.vision.signature import signature

SHOTS = 5
BINS = 15
CIFAR_POOL = 100  # training images of a base class that shots are drawn from
CIFAR_TESTS = 30  # for each class
PLANTED_SHOTS, PLANTED_TESTS, READ = 6, 2, 12


@cache
def signature_of(sample: Sample) -> Tensor:
    return signature(sample.read())


@dataclass(frozen=True)
class Project:
    state: State
    validation: CrossValidation
    head: Head

    def refused(self, embeddings: Tensor) -> float:
        return float(self.head(embeddings)[2].float().mean())


class Photos:
    """Some classes of a data set."""

    def __init__(
        self,
        embedder: Embedder,
        names: list[str],
        pool: list[Sample],
        test: list[Sample],
        *,
        crops: bool = True,
    ) -> None:
        self.pool, self.test, self._unrelated = group_by_label(pool), group_by_label(test), embedder.unrelated
        self._cropped = pool if crops else []
        self._embeddings = Embeddings(embedder, [*pool, *self.tests(list(self.pool))], cropped=self._cropped)
        embedded = embedder.embed_names([names[label] for label in self.pool])
        self._names = {} if embedded is None else dict(zip(self.pool, embedded, strict=True))

    def order(self, seed: int) -> list[int]:
        return random.Random(seed).sample(sorted(self.pool), len(self.pool))

    def shots(self, classes: Sequence[int], seed: int, count: int = SHOTS) -> list[Sample]:
        return [
            s for label in classes for s in random.Random(f"{seed} {label}").sample(self.pool[label], count)
        ]

    def tests(self, classes: Sequence[int]) -> list[Sample]:
        return [sample for label in classes for sample in self.test[label]]

    def of(self, samples: Sequence[Sample]) -> tuple[Tensor, Tensor]:
        return self._embeddings.of(samples)

    def teach(self, shots: list[Sample], labels: Tensor | None = None, **options) -> Project:
        """In one session, as the worker does. `labels` replace the true ones; `options` go to the head."""
        embeddings, truth = self.of(shots)
        labels = truth if labels is None else labels
        crops = self._embeddings.crops(shots) if self._cropped else None
        names = {label: self._names[label] for label in labels.tolist() if label in self._names}
        state = run_session(None, embeddings, labels, crops=crops, names=names).state
        scenes = find_scenes(torch.stack([signature_of(shot) for shot in shots]), labels)
        validation = cross_validate(state, embeddings, labels, scenes=scenes, crops=crops)
        calibration = calibrate(state, validation, unrelated=self._unrelated)
        return Project(state, validation, Head(state, calibration, **options))


def answers(own: Photos, other: Photos, count: int, shots: int, seed: int, strictness: float = 0.5) -> dict:
    order = own.order(seed)
    project = own.teach(own.shots(order[:count], seed, shots), strictness=strictness)
    queries, truth = own.of(own.tests(order[:count]))
    probabilities, _, unknown = project.head(queries)
    confidence, columns = probabilities.max(1)
    right = (project.head.class_ids[columns] == truth).float()
    gaps = torch.zeros(BINS).index_add_(0, (confidence * BINS).long().clamp_max(BINS - 1), confidence - right)
    figures = {"accuracy": right.mean(), "served": (right * ~unknown).mean()}
    if (held := project.validation).estimated.any():
        held = held[held.estimated]
        correct = (held.predicted == held.labels).float()
        figures["estimate"] = correct.mean()
        figures["served estimate"] = (correct * (held.similarity >= project.head.threshold)).mean()
    figures |= {"calibration error": gaps.abs().sum() / len(right), "kept": 1 - unknown.float().mean()}
    if order[count:]:
        figures["untaught refused"] = project.refused(own.of(own.tests(order[count:]))[0])
    figures["other set refused"] = project.refused(other.of(other.tests(list(other.pool)))[0])
    return {name: 100 * value for name, value in figures.items()}


def negatives(own: Photos, seed: int) -> dict:
    """Ten classes, and the shots of three more as negatives."""
    order = own.order(seed)
    project = own.teach(own.shots(order[:10], seed), negatives=own.of(own.shots(order[10:13], seed))[0])
    unwanted = own.of(own.tests(order[10:13]))[0]
    return {
        "kept": 100 - 100 * project.refused(own.of(own.tests(order[:10]))[0]),
        "their classes refused": 100 * project.refused(unwanted),
    }


def misfiled(own: Photos, plant: bool, seed: int) -> dict:
    """Twenty classes with their test images; some shots and test images are put under another of them."""
    classes, chance = own.order(seed)[:20], random.Random(seed)
    shots, tests = own.shots(classes, seed), own.tests(classes)
    labels, planted = [sample.label for sample in shots + tests], []
    if plant:
        planted += chance.sample(range(len(shots)), PLANTED_SHOTS)
        planted += chance.sample(range(len(shots), len(labels)), PLANTED_TESTS)
    for row in planted:
        labels[row] = chance.choice([label for label in classes if label != labels[row]])
    shot_labels, test_labels = torch.tensor(labels).split([len(shots), len(tests)])
    project = own.teach(shots, shot_labels)
    held = HeldOut.joined([project.validation, hold_out(project.head, own.of(tests)[0], test_labels)])
    calibration = project.head.calibration
    doubts, worst = suspicion(held, calibration)[0].topk(READ)
    warned = set(outliers(held, calibration))
    return {
        f"planted among the first {READ} suspects": len(set(worst[doubts > 0].tolist()) & set(planted)),
        "planted warned of": len(warned & set(planted)),
        "others warned of": len(warned - set(planted)),
        "look-alike pairs": len(lookalikes(held, calibration, classes)),
    }


def report(title: str, measure: Callable[[int], dict], seeds: int) -> None:
    figures = defaultdict(list)
    for seed in range(seeds):
        for name, value in measure(seed).items():
            figures[name].append(float(value))
    print(f"{title}: " + ", ".join(f"{name} {mean(each):.1f}" for name, each in figures.items()), flush=True)


def load(embedder: Embedder, folder: Path) -> list[Photos]:
    """Grocery, steel, CIFAR-100's 40 new classes with their standard shots, and its 60 base classes."""
    shop, steel = (load_dataset("folders", folder / name) for name in ("grocery", "steel"))
    cifar = load_dataset("cifar100", folder / "cifar100")
    schedule = make_schedule(
        cifar, shots_from=folder / "cifar100/shots.tsv", base_images=CIFAR_POOL, test_images=CIFAR_TESTS
    )
    base, *later = schedule.sessions(0)
    return [
        *(Photos(embedder, each.classes, each.train, each.test) for each in (shop, steel)),
        Photos(embedder, cifar.classes, list(chain.from_iterable(later)), schedule.test),
        Photos(embedder, cifar.classes, base, schedule.test, crops=False),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backbone", default="default")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    embedder = load_embedder(options.backbone)
    grocery, steel, cifar, cifar_base = load(embedder, options.folder)
    torch.set_num_threads(1)  # the rest is many small operations
    print(f"{embedder.name} on {embedder.runtime}; shares in %, means of {options.seeds} seeds")
    projects = [
        ("grocery", grocery, cifar_base, [(81, 5), (10, 5), (10, 1), (1, 5), (1, 1)]),
        ("steel", steel, grocery, [(6, 5)]),
        ("CIFAR-100", cifar, grocery, [(10, 5), (10, 1), (1, 1)]),
        ("CIFAR-100 without crops", cifar_base, grocery, [(60, 5)]),
    ]
    for name, own, other, sizes in projects:
        for count, shots in sizes:
            report(
                f"{name}, {count} classes of {shots}",
                partial(answers, own, other, count, shots),
                options.seeds,
            )
    report(
        "grocery, 10 of 5, strictness 0.65",
        partial(answers, grocery, cifar_base, 10, 5, strictness=0.65),
        options.seeds,
    )
    report("grocery with negatives", partial(negatives, grocery), options.seeds)
    report("grocery, 8 misfiled", partial(misfiled, grocery, True), options.seeds)
    report("grocery, none misfiled", partial(misfiled, grocery, False), options.seeds)


if __name__ == "__main__":
    main()
