"""The arithmetic of the accuracy history."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmie_service.registry.image_results import ImageResults

Z_95 = 1.959964


@dataclass(frozen=True)
class Comparison:
    """A version and its parent on the same images, in the same order."""

    before: ImageResults
    after: ImageResults

    @classmethod
    def of(cls, before: ImageResults, after: ImageResults) -> "Comparison":
        _, in_before, in_after = np.intersect1d(before.images, after.images, return_indices=True)
        unmoved = before.actual[in_before] == after.actual[in_after]
        return cls(before[in_before[unmoved]], after[in_after[unmoved]])

    @property
    def change(self) -> float | None:
        gained = int(self.after.correct.sum()) - int(self.before.correct.sum())
        return gained / len(self.after) if len(self.after) else None


def wilson_interval(accuracy: float, count: int) -> tuple[float, float]:
    pull = Z_95**2 / count
    centre = (accuracy + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(accuracy, centre - reach)), min(1.0, max(accuracy, centre + reach))


def harmonic_mean(first: float | None, second: float | None) -> float | None:
    if first is None or second is None:
        return None
    return 2 * first * second / (first + second) if first + second else 0.0


def figures(
    kind: str, classes: int, outcomes: ImageResults, base_classes: Collection[int], comparison: Comparison
) -> dict[str, Any]:
    is_base = np.isin(outcomes.actual, np.fromiter(base_classes, np.int64))
    accuracy, base, new = outcomes.accuracy, outcomes[is_base].accuracy, outcomes[~is_base].accuracy
    return {
        "classes": classes,
        "evaluation": kind,
        "images": len(outcomes),
        "classes_evaluated": len(np.unique(outcomes.actual)),
        "accuracy": accuracy,
        "interval": None if accuracy is None else wilson_interval(accuracy, len(outcomes)),
        "base_accuracy": base,
        "new_accuracy": new,
        "harmonic_mean": harmonic_mean(base, new),
        "old_class_change": comparison.change,
    }
