"""The figures that follow from a version's answers and a strictness."""

from typing import Any

import numpy as np

from gmie_core.measures import wilson_interval
from gmie_service.registry.image_results import ImageResults


def share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None


def count_scenes(results: ImageResults) -> int:
    return len(np.unique(results.scenes))


def interval(measured: float | None, results: ImageResults) -> tuple[float, float] | None:
    """Photos of one scene are right or wrong together, so it counts scenes."""
    return None if measured is None else wilson_interval(measured, count_scenes(results))


def served_figures(results: ImageResults, strictness: float) -> dict[str, Any]:
    counted = results[results.counted]
    accuracy = share(counted.named(strictness))
    return {
        "served_accuracy": accuracy,
        "served_interval": interval(accuracy, counted),
        "served_images": len(counted),
        "unknown_rate": share(counted.unknown(strictness)),
    }
