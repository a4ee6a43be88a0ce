"""Measure "unknown", confidence and the teaching warnings on real photos, at default settings.

python -m benchmarks.trust FOLDER [--backbone NAME] [--seeds N]      (FOLDER holds grocery/ and cifar100/)
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean

import torch
from torch import Tensor

from gmie_core.method import (
    CrossValidation,
    Head,
    State,
    calibrate,
    cross_validate,
    find_lookalikes,
    find_outliers,
    run_session,
)
from gmie_core.protocol.datasets import group_by_label, load_dataset
from gmie_core.protocol.embeddings import Embeddings
from gmie_core.vision.embedding import Embedder, load_embedder

SHOTS = 5
POOL = 50  # training images of a class that shots are drawn from
BINS = 15
TRIALS = 20  # projects for each seed, where one project gives only one yes or no
MILK = ["Arla-Standard-Milk", "Arla-Medium-Fat-Milk"]


@dataclass(frozen=True)
class Photos:
    """A data set's embeddings, as one [n, d] for each class."""

    names: list[str]
    train: list[Tensor]
    test: list[Tensor]

    @classmethod
    def load(cls, embedder: Embedder, folder: Path) -> "Photos":
        dataset = load_dataset("folders", folder)
        # Evenly spaced, since CIFAR-100's file names sort by kind: the first bears are all cubs.
        train = [s[:: max(len(s) // POOL, 1)] for _, s in sorted(group_by_label(dataset.train).items())]
        test = [samples for _, samples in sorted(group_by_label(dataset.test).items())]
        cache = Embeddings(embedder, [sample for samples in train + test for sample in samples])
        return cls(dataset.classes, [cache.of(s)[0] for s in train], [cache.of(s)[0] for s in test])

    def draw(self, seed: int, shots: int = SHOTS) -> tuple[list[int], Tensor]:
        """All classes in random order, and random shots [C, shots, d] of each in that order."""
        chance = torch.Generator().manual_seed(seed)
        order = torch.randperm(len(self.names), generator=chance).tolist()
        return order, torch.stack(
            [self.train[c][torch.randperm(len(self.train[c]), generator=chance)[:shots]] for c in order]
        )

    def tests(self, classes: list[int]) -> tuple[Tensor, Tensor]:
        """These classes' test photos [n, d], and each one's position in `classes` [n]."""
        sizes = torch.tensor([len(self.test[c]) for c in classes])
        return torch.cat([self.test[c] for c in classes]), torch.repeat_interleave(sizes)


def teach(shots: Tensor) -> tuple[State, CrossValidation]:
    """Teach shots [C, k, d] as classes 0 to C - 1."""
    labels = torch.arange(len(shots)).repeat_interleave(shots.shape[1])
    state = run_session(None, shots.flatten(0, 1), labels).state
    return state, cross_validate(state, shots.flatten(0, 1), labels, torch.arange(len(labels)) % 5)


def head_for(shots: Tensor, **options) -> Head:
    state, validation = teach(shots)
    return Head(state, calibrate(state, validation), **options)


def refused(head: Head, embeddings: Tensor) -> float:
    return float(head(embeddings)[2].float().mean())


def unknown(own: Photos, other: Photos, classes: int, count: int, strictness: float, seed: int) -> dict:
    order, shots = own.draw(seed, count)
    head = head_for(shots[:classes], strictness=strictness)
    figures = {
        "kept": 1 - refused(head, own.tests(order[:classes])[0]),
        "other set refused": refused(head, torch.cat(other.test)),
    }
    if order[classes:]:
        figures["untaught classes refused"] = refused(head, own.tests(order[classes:])[0])
    return figures


def negatives(own: Photos, seed: int) -> dict:
    """Ten classes, and the shots of three more as negatives."""
    order, shots = own.draw(seed)
    head, unwanted = head_for(shots[:10], negatives=shots[10:13].flatten(0, 1)), own.tests(order[10:13])[0]
    return {
        "kept": 1 - refused(head, own.tests(order[:10])[0]),
        "their classes refused": refused(head, unwanted),
        "refused without negatives": refused(head_for(shots[:10]), unwanted),
    }


def confidence(own: Photos, classes: int, seed: int) -> dict:
    order, shots = own.draw(seed)
    queries, truth = own.tests(order[:classes])
    stated, predicted = head_for(shots[:classes])(queries)[0].max(1)
    right = (predicted == truth).float()
    gaps = torch.zeros(BINS).index_add_(0, (stated * BINS).long().clamp_max(BINS - 1), stated - right)
    return {"accuracy": right.mean(), "confidence": stated.mean(), "ECE": gaps.abs().sum() / len(right)}


def warnings(own: Photos, other: Photos, seed: int) -> dict:
    """Ten classes, as they are and with the first shot replaced by a wrong photo."""
    order, shots = own.draw(seed)
    figures = {"right shots named": len(find_outliers(*teach(shots[:10]))) / (10 * SHOTS)}
    wrong = {
        "a taught class": own.test[order[1]][0],
        "an untaught class": shots[10, 0],
        "the other set": other.draw(seed)[1][0, 0],
    }
    for source, photo in wrong.items():
        planted = shots[:10].clone()
        planted[0, 0] = photo
        figures[f"planted from {source} named"] = 0 in find_outliers(*teach(planted))
    return figures


def lookalikes(grocery: Photos, seed: int) -> dict:
    """Two milk cartons among eight random classes."""
    order, shots = grocery.draw(seed)
    milk = [order.index(grocery.names.index(name)) for name in MILK]
    rows = milk + [row for row in range(10) if row not in milk][:8]
    pairs = find_lookalikes(*teach(shots[rows]), range(10))
    return {"milk pair named": (0, 1) in pairs or (1, 0) in pairs, "all pairs named": len(pairs) / 45}


def report(title: str, measure: Callable[[int], dict], runs: int) -> None:
    figures = defaultdict(list)
    for seed in range(runs):
        for name, value in measure(seed).items():
            figures[name].append(float(value))
    print(f"{title}: " + ", ".join(f"{name} {mean(values):.1%}" for name, values in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backbone", default="default")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    embedder, seeds = load_embedder(options.backbone), options.seeds
    grocery, cifar = (Photos.load(embedder, options.folder / name) for name in ("grocery", "cifar100"))
    torch.set_num_threads(1)  # the rest is many tiny operations
    for name, own, other in [("grocery", grocery, cifar), ("CIFAR-100", cifar, grocery)]:
        everything = len(own.names)
        print(f"\n{name} taught, with {embedder.name} on {embedder.runtime}")
        projects = [(10, 5, 0.5), (10, 5, 0.75), (10, 1, 0.5), (1, 5, 0.5), (everything, 5, 0.5)]
        for classes, count, strictness in projects:
            title = f"{classes} classes of {count}, strictness {strictness}"
            report(title, partial(unknown, own, other, classes, count, strictness), seeds)
        report("10 classes of 5, more projects", partial(unknown, own, other, 10, 5, 0.5), seeds * TRIALS)
        report("negatives", partial(negatives, own), seeds)
        for classes in (10, everything):
            report(f"confidence among {classes}", partial(confidence, own, classes), seeds)
        report("odd shots", partial(warnings, own, other), seeds * TRIALS)
    report("\nlook-alikes", partial(lookalikes, grocery), seeds * TRIALS)


if __name__ == "__main__":
    main()
