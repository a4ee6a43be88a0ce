"""Summaries of accuracies, the paper's among them. The benchmark and the service share them."""

import math
from collections.abc import Sequence
from statistics import fmean

Z_95 = 1.959964


def average(accuracies: Sequence[float]) -> float:
    """Avg: the mean of the accuracies after each session."""
    return fmean(accuracies)


def retention(accuracies: Sequence[float]) -> float | None:
    """KR: the last accuracy over the first, given oldest first. None if the first is 0."""
    return accuracies[-1] / accuracies[0] if accuracies[0] else None


def harmonic_mean(first: float, second: float) -> float:
    """Of the accuracies on the base and the new classes. It is high only when both are."""
    return 2 * first * second / (first + second or 1)


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """The 95% interval of a share of `count` independent trials."""
    pull = Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))
