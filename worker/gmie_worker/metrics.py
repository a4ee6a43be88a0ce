"""The figures of one row of the accuracy history."""

from collections.abc import Collection
from typing import Any

import numpy as np

from gmie_core.measures import harmonic_mean
from gmie_service.accuracy.figures import count_scenes, interval, served_figures, share
from gmie_service.registry.image_results import ImageResults


def figures(
    kind: str, classes: int, results: ImageResults, base_classes: Collection[int], strictness: float
) -> dict[str, Any]:
    counted = results[results.counted]
    ranked = counted if classes > 1 else ImageResults.none()  # a lone class is always on top
    is_base = np.isin(ranked.actual, np.fromiter(base_classes, np.int64))
    accuracy, base, new = (
        share(ranked.correct),
        share(ranked.correct[is_base]),
        share(ranked.correct[~is_base]),
    )
    return {
        "classes": classes,
        "evaluation": kind,
        "images": len(ranked),
        "scenes": count_scenes(counted),
        "classes_evaluated": len(np.unique(ranked.actual)),
        "accuracy": accuracy,
        "interval": interval(accuracy, counted),
        "base_accuracy": base,
        "new_accuracy": new,
        "harmonic_mean": None if base is None or new is None else harmonic_mean(base, new),
        "old_class_change": None,
        "strictness": strictness,
        **served_figures(results, strictness),
    }
