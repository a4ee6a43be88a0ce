"""The paper's measures, in %. Every image is classified among all the classes taught so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

import torch
from torch import Tensor

from gmie_core import measures


@dataclass(frozen=True)
class Scores:
    """One session's scores. `new` and `harmonic` are NaN while no new class has a test image."""

    accuracy: float
    base: float
    new: float
    harmonic: float
    recall: float


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, and the standard deviation of those seeds' values."""

    mean: float
    spread: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        mean = fmean(values)
        return cls(mean, math.nan if math.isnan(mean) else pstdev(values))


def score(predicted: Tensor, labels: Tensor, base_classes: Tensor) -> Scores:
    """Score predictions [n]. Recall is the mean over classes, so that each weighs the same."""
    right = (predicted == labels).double() * 100
    is_base = torch.isin(labels, base_classes)
    base, new = right[is_base].mean().item(), right[~is_base].mean().item()
    _, rows, counts = labels.unique(return_inverse=True, return_counts=True)
    recall = (rows.bincount(right) / counts).mean().item()
    return Scores(right.mean().item(), base, new, measures.harmonic_mean(base, new), recall)


def confusion(predicted: Tensor, labels: Tensor, classes: Tensor) -> Tensor:
    """Counts [C, C] of true class (row) by predicted class, in the order of `classes` [C]."""
    positions = torch.zeros(int(classes.max()) + 1, dtype=torch.int64)
    positions[classes] = torch.arange(len(classes))
    cells = positions[labels] * len(classes) + positions[predicted]
    return cells.bincount(minlength=len(classes) ** 2).view(len(classes), -1)


@dataclass(frozen=True)
class Summary:
    """One method over all seeds. `runs` holds each seed's scores for each session."""

    runs: list[list[Scores]]

    def curve(self, measure: str) -> list[Estimate]:
        return [
            Estimate.of([getattr(scores, measure) for scores in session])
            for session in zip(*self.runs, strict=True)
        ]

    def final(self, measure: str = "accuracy") -> Estimate:
        return self.curve(measure)[-1]

    @property
    def average(self) -> Estimate:
        """Avg: the mean of all sessions' accuracies."""
        return Estimate.of([measures.average([scores.accuracy for scores in run]) for run in self.runs])

    @property
    def retention(self) -> Estimate:
        """KR: the last session's accuracy over the first's."""
        kept = [measures.retention([scores.accuracy for scores in run]) for run in self.runs]
        return Estimate.of([math.nan if share is None else 100 * share for share in kept])

    def lead_over(self, other: "Summary") -> Estimate:
        """ΔFinal, paired by seed."""
        pairs = zip(self.runs, other.runs, strict=True)
        return Estimate.of([ours[-1].accuracy - theirs[-1].accuracy for ours, theirs in pairs])
