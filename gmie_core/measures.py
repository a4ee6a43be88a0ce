"""The paper's summaries of a series of accuracies. The benchmark and the service's history share them."""

from collections.abc import Sequence
from statistics import fmean


def average(accuracies: Sequence[float]) -> float:
    """Avg: the mean of the accuracies after each session."""
    return fmean(accuracies)


def retention(accuracies: Sequence[float]) -> float | None:
    """KR: the last accuracy over the first, given oldest first. None if the first is 0."""
    return accuracies[-1] / accuracies[0] if accuracies[0] else None


def harmonic_mean(first: float, second: float) -> float:
    """Of the accuracies on the base and the new classes. It is high only when both are."""
    return 2 * first * second / (first + second or 1)
