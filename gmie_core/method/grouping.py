"""Counts shots into the statistics: in the looks that clustering proposes, unless those do harm.

Clustering cannot tell kinds of thing from kinds of lighting, which whitening deals with better.
"""

import math

import torch
from torch import Tensor

from gmie_core.method.looks import FEWEST, find_looks, single_looks
from gmie_core.method.patterns import Patterns
from gmie_core.method.scoring import Scorer
from gmie_core.method.shots import Shots
from gmie_core.method.space import Space
from gmie_core.method.statistics import Looks, Statistics

FOLDS = 3
JUDGED = 1500  # held-out shots that are enough to judge by


def group_shots(
    before: Statistics, shots: Shots, guide: Looks | None, seed: int
) -> tuple[Statistics, Tensor]:
    """The statistics with the shots, and the row [n] of each one's look.

    `guide` is for empty statistics: the looks that the shots were in before, which are kept apart.
    """
    generator = torch.Generator().manual_seed(seed)
    known, afresh = (before.looks, False) if guide is None else (guide, True)
    proposed, unsplit = find_looks(known, shots, generator, afresh=afresh), single_looks(known, shots)
    if afresh:
        unsplit = unsplit.unique(return_inverse=True)[1]
    split = before.plus(shots, proposed)
    if len(shots) < FEWEST or torch.equal(proposed, unsplit):
        return split, proposed
    whole = before.plus(shots, unsplit)
    order = torch.randperm(len(shots), generator=generator)
    order = order[shots.labels[order].argsort(stable=True)]
    folds = [order[fold::FOLDS] for fold in range(FOLDS)]
    if len(shots) > JUDGED:
        folds = [folds[0][:: len(folds[0]) // JUDGED + 1]]
    with_looks, without = _mistakes(split, proposed, shots, folds), _mistakes(whole, unsplit, shots, folds)
    # One broad look takes photos from other classes. With no shots of those to show it, it must win clearly.
    doubt = 2 * math.sqrt(with_looks + without) if len(before.looks) else 0
    return (whole, unsplit) if with_looks > without + doubt else (split, proposed)


def _mistakes(statistics: Statistics, looks: Tensor, shots: Shots, folds: list[Tensor]) -> int:
    """How many shots the closed form gets wrong when it is fitted without their fold."""
    mistakes, noise = 0, None
    for rows in folds:
        rest = statistics.minus(shots.part(rows), looks[rows])
        space = Space(rest, plain=False, noise=noise)
        patterns, noise = Patterns.of(rest, space, torch.zeros(1)), space.noise
        unit = shots.whole(rows)
        scores = Scorer(patterns.weights, None, patterns.priors, rest.owners)(space.project(unit), unit)
        mistakes += int((rest.class_ids[scores.argmax(1)] != shots.labels[rows]).sum())
    return mistakes
