"""The method as the service uses it: merged classes, one class at a time, and single corrections.

python -m benchmarks.method DATA [--backbone default] [--seeds 3]

DATA holds grocery/ and cifar100/. Embeddings come from the cache of `gmie bench`, which is filled as needed.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from gmie_core.method import SessionSettings, State, revise_session, run_session
from gmie_core.protocol.datasets import group_by_label, load_dataset
from gmie_core.protocol.embeddings import Embeddings
from gmie_core.protocol.schedule import make_schedule
from gmie_core.vision.embedding import Embedder, load_embedder

MERGED = 9  # products in a class
CORRECTIONS = 50


def answers(state: State, embeddings: Tensor) -> Tensor:
    return state.class_ids[state.scores(embeddings).argmax(1)]


def percent(right: Tensor) -> float:
    return 100 * float(right.float().mean())


def grocery(data: Path, embedder: Embedder, seeds: int) -> dict[str, float]:
    """Five shots of each product, and no names."""
    dataset = load_dataset("folders", data / "grocery")
    schedule = make_schedule(dataset, base_classes=len(dataset.classes), base_images=5)
    draws = [schedule.sessions(seed)[0] for seed in range(seeds)]
    shots = [sample for draw in draws for sample in draw]
    embeddings = Embeddings(embedder, [*shots, *schedule.test], cropped=shots)
    test, truth = embeddings.of(schedule.test)
    figures = defaultdict(list)
    for seed, draw in enumerate(draws):
        (x, products), crops = embeddings.of(draw), embeddings.crops(draw)
        group = torch.randperm(len(dataset.classes), generator=torch.Generator().manual_seed(seed)) // MERGED
        apart, singly, by_group = run_session(None, x, products, crops=crops).state, None, None
        for product in group_by_label(draw).values():
            singly = run_session(singly, *embeddings.of(product), crops=embeddings.crops(product)).state
        for label in group.unique():
            rows = group[products] == label
            by_group = run_session(by_group, x[rows], group[products[rows]]).state
        assert singly is not None
        assert by_group is not None
        figures["Products: taught together"].append(percent(answers(apart, test) == truth))
        figures["Products: taught one at a time"].append(percent(answers(singly, test) == truth))
        figures["Groups: products taught apart"].append(percent(group[answers(apart, test)] == group[truth]))
        # A class of 45 shots gets no crops, but a merge keeps those that its parts had.
        ids = group + len(group)
        merged = revise_session(apart, x, ids[products], crops=crops, merged=dict(enumerate(ids.tolist())))
        one_look = run_session(None, x, group[products], SessionSettings(looks=False)).state
        for name, answered in {
            "taught apart, then merged": answers(merged.state, test) - len(group),
            "taught merged": answers(run_session(None, x, group[products]).state, test),
            "taught merged, one group at a time": answers(by_group, test),
            "taught merged, with one look": answers(one_look, test),
        }.items():
            figures[f"Groups: {name}"].append(percent(answered == group[truth]))
        for name, value in correct(apart, test, truth, seed).items():
            figures[f"Corrections to 5 shots: {name}"].append(value)
    return {name: fmean(values) for name, values in figures.items()}


def large_classes(data: Path, embedder: Embedder) -> dict[str, float]:
    """Pairs of CIFAR-100's base classes, with 100 images of each, make 30 classes of 200 shots."""
    dataset = load_dataset("cifar100", data / "cifar100")
    schedule = make_schedule(dataset, base_images=100)
    shots = schedule.sessions(0)[0]
    scored = [sample for sample in schedule.test if sample.label in schedule.classes[0]]
    embeddings = Embeddings(embedder, [*shots, *scored])
    (x, labels), (test, truth) = embeddings.of(shots), embeddings.of(scored)
    figures = correct(run_session(None, x, labels // 2).state, test, truth // 2, 0)
    return {f"Corrections to 200 shots: {name}": value for name, value in figures.items()}


def correct(state: State, test: Tensor, truth: Tensor, seed: int) -> dict[str, float]:
    """Corrects wrongly answered test images, one session each. The others show what that does to the rest."""
    order = torch.randperm(len(test), generator=torch.Generator().manual_seed(seed))
    pool, others = order.chunk(2)
    wrong = pool[answers(state, test[pool]) != truth[pool]][:CORRECTIONS]
    before, at_once = percent(answers(state, test[others]) == truth[others]), []
    for row in wrong.split(1):
        state = run_session(state, test[row], truth[row]).state
        at_once.append(answers(state, test[row]) == truth[row])
    return {
        "right at once": percent(torch.cat(at_once)),
        "right after all of them": percent(answers(state, test[wrong]) == truth[wrong]),
        "other images before": before,
        "other images after": percent(answers(state, test[others]) == truth[others]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone", default="default")
    parser.add_argument("--large-backbone", default="default", help="For the classes of 200 shots.")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    figures = grocery(options.data, load_embedder(options.backbone), options.seeds)
    figures |= large_classes(options.data, load_embedder(options.large_backbone))
    for name, value in figures.items():
        print(f"{name}: {value:.1f}%")


if __name__ == "__main__":
    main()
