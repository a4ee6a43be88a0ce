"""What is wrong with the teaching material: images that are out of place, and classes that look alike."""

from collections import Counter, defaultdict
from collections.abc import Collection

import torch
from torch import Tensor

from gmie_core.method.calibration import Calibration, calibrate
from gmie_core.method.held_out import CrossValidation, HeldOut
from gmie_core.method.state import State

STRANGENESS = 10.0  # the weight of an image's distance from its class, beside the lead of another class
OUTLIER = 4.0  # the suspicion that is worth a warning
MIN_IMAGES = 3  # of two images that disagree, either may be the wrong one
MIXED_UP = 0.1  # the share of two classes' probability that goes to each other


def suspicion(held: HeldOut, calibration: Calibration) -> tuple[Tensor, Tensor]:
    """How much [n] speaks for each image being misfiled, from 0, and the class id [n] that it seems to be.

    It is the log odds of the rival class over its own, plus a term for how far beyond the threshold it lies
    from its own. The class is -1 where it resembles no other either.
    """
    lead = (calibration.logit_scale * (held.rival_scores[:, 0] - held.own_score)).nan_to_num(neginf=0)
    distance = held.own_similarity.clamp(1e-12, 1 - 1e-6).log() / torch.tensor(calibration.threshold).log()
    total = lead.clamp_min(0) + STRANGENESS * distance.log().clamp_min(0)
    resembles = (lead > 0) & (held.rival_similarity >= calibration.threshold)
    return total.where(held.scored, 0), held.rival.where(resembles, -1)


def outliers(held: HeldOut, calibration: Calibration) -> list[int]:
    """The rows of images that are clearly out of place, worst first."""
    doubts, _ = suspicion(held, calibration)
    _, classes, sizes = held.labels.unique(return_inverse=True, return_counts=True)
    odd = doubts > OUTLIER
    # Where most of a class is odd, the class is varied, or it is another's look-alike.
    odd &= (sizes[classes] >= MIN_IMAGES) & (2 * classes.bincount(odd.float())[classes] < sizes[classes])
    rows = odd.nonzero()[:, 0]
    return rows[doubts[rows].argsort(descending=True, stable=True)].tolist()


def lookalikes(held: HeldOut, calibration: Calibration, class_ids: Collection[int]) -> list[tuple[int, int]]:
    """Pairs of one of `class_ids` and a class that it is confused with, worst first, each once."""
    held = held[held.scored & (held.rival >= 0)]
    sizes, wanted = Counter(held.labels.tolist()), set(class_ids)
    chances = held.log_chances(calibration.logit_scale)[1].exp()
    lost: defaultdict[tuple[int, int], list[float]] = defaultdict(list)
    for own, rival, chance in zip(held.labels.tolist(), held.rival.tolist(), chances.tolist(), strict=True):
        lost[min(own, rival), max(own, rival)].append(chance / sizes[own])
    # One misfiled image is no likeness, so the worst one does not count.
    shares = {
        pair: (sum(each) - max(each)) / sum(class_id in sizes for class_id in pair)
        for pair, each in lost.items()
        if not wanted.isdisjoint(pair)
    }
    pairs = sorted((pair for pair in shares if shares[pair] >= MIXED_UP), key=lambda pair: -shares[pair])
    return [(first, second) if first in wanted else (second, first) for first, second in pairs]


def find_outliers(state: State, validation: CrossValidation) -> list[int]:
    """The rows of shots that are clearly out of place, worst first."""
    return outliers(validation, calibrate(state, validation))


def find_lookalikes(
    state: State, validation: CrossValidation, class_ids: Collection[int]
) -> list[tuple[int, int]]:
    """Pairs of one of `class_ids` and a class that its shots are confused with, worst first, each once."""
    return lookalikes(validation, calibrate(state, validation), class_ids)
