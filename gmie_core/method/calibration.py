"""A version's confidence scale and its threshold for "unknown", both from cross-validation.

The threshold is worked out as a distance, which is -log(similarity).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gmie_core.method.held_out import CrossValidation
from gmie_core.method.state import State

DEVIATIONS = 2.0  # how far beyond the mean of held-out scenes the threshold lies, in their deviations
SPREAD = 0.2  # the deviation to expect, as a share of the mean
SPREAD_PRIOR = 4  # scenes' worth of trust in that
GUESS_PRIOR = 1  # scenes' worth of trust in the guess from held-out classes
UNRELATED_SHARE = 0.75  # of the distance to an unrelated photo, where nothing else is known
STRANGER_SHARE = 0.9  # of the usual distance from a held-out class to the nearest other one
STRANGER_PRIOR = 3  # classes' worth of trust in the former, beside the latter
LEAST_SHARE = 0.6  # of the nearer of those two
TYPICAL_SHARE = 0.6  # of the threshold's distance: that of the usual photo, where none was held out
MIN_DISTANCE = 0.02  # saving a photo again moves it about this far
SCALE_TRUST = 1.0
FITTED = 1000  # images that the scale is fitted on, at most


@dataclass(frozen=True)
class Calibration:
    """The defaults suit a backbone whose embeddings of unrelated photos are orthogonal."""

    logit_scale: float = 18.0
    threshold: float = math.exp(-UNRELATED_SHARE)  # below this similarity is unknown, at strictness 0.5
    typical_similarity: float = math.exp(-UNRELATED_SHARE * TYPICAL_SHARE)  # the threshold at strictness 1

    def threshold_at(self, strictness: float) -> float:
        """The threshold for a strictness from 0, where nothing is below it, to 1."""
        if not 0 <= strictness <= 1:
            raise ValueError(f"Strictness must be from 0 to 1, not {strictness}.")
        if strictness <= 0.5:
            return 2 * strictness * self.threshold
        return self.threshold + (2 * strictness - 1) * (self.typical_similarity - self.threshold)

    def tolerance(self, similarity: Tensor) -> Tensor:
        """The inverse of `threshold_at`: the highest strictness [n] that lets each similarity [n] pass."""
        above = (similarity - self.threshold) / (self.typical_similarity - self.threshold)
        return (
            torch.where(similarity < self.threshold, similarity / self.threshold, 1 + above)
            .div(2)
            .clamp_max(1)
        )


def calibrate(state: State, validation: CrossValidation, *, unrelated: float = 0.0) -> Calibration:
    """Fit the calibration to how held-out scenes and held-out classes fared.

    `unrelated` is the backbone's usual cosine between unrelated photos, as `Embedder.unrelated` gives it.
    """
    guess, least = _guess(state, validation, unrelated)
    limit, typical = guess, TYPICAL_SHARE * guess
    estimated = validation.estimated
    if estimated.any():
        lengths, weights = _distance(validation.similarity[estimated]).sqrt(), _weights(validation)
        scenes = float(weights.sum())
        mean = float(weights @ lengths) / scenes
        squares = float(weights @ (lengths - mean).square()) + SPREAD_PRIOR * (SPREAD * mean) ** 2
        deviation = math.sqrt(squares / (scenes - 1 + SPREAD_PRIOR) * (1 + 1 / scenes))
        limit, typical = (mean + DEVIATIONS * deviation) ** 2, mean**2
        limit += max(guess - limit, 0) * GUESS_PRIOR / (scenes + GUESS_PRIOR)
    limit = max(limit, least, MIN_DISTANCE)
    return Calibration(_logit_scale(validation), math.exp(-limit), math.exp(-min(typical, 0.95 * limit)))


def _distance(similarity: Tensor) -> Tensor:
    return -similarity.clamp_min(1e-12).log()


def _weights(validation: CrossValidation) -> Tensor:
    """For the estimated shots, so that each scene counts once."""
    _, rows, sizes = validation.scenes[validation.estimated].unique(return_inverse=True, return_counts=True)
    return 1 / sizes[rows]


def _guess(state: State, validation: CrossValidation, unrelated: float) -> tuple[float, float]:
    """The threshold's distance as the backbone and held-out classes suggest it, and the least that it is.

    Shots that hardly vary would otherwise have a photo refused for little, however far the next class is.
    """
    means = state.statistics.means
    # After a ReLU all coordinates are positive, which alone gives unrelated photos this cosine.
    level = float(means.sum(1).square().mean()) / state.dimension
    guess = UNRELATED_SHARE * (1 - max(unrelated, level))
    strangers = _distance(validation.rival_similarity[validation.rival >= 0])
    if not len(strangers):
        return guess, LEAST_SHARE * guess
    trust = (len(means) - 1) / (len(means) - 1 + STRANGER_PRIOR)
    nearest = STRANGER_SHARE * float(strangers.median())
    return trust * nearest + (1 - trust) * guess, LEAST_SHARE * min(guess, nearest)


def _logit_scale(validation: CrossValidation) -> float:
    """Temperature scaling, with a prior that keeps it finite when every shot was classified correctly."""
    default = Calibration.logit_scale
    rows = validation.estimated.nonzero()[:, 0]
    if not len(rows):
        return default
    held = validation[rows[torch.linspace(0, len(rows) - 1, min(len(rows), FITTED)).long()]]

    def loss(log_ratio: float) -> float:
        return log_ratio**2 - float(held.log_chances(default * math.exp(log_ratio))[0].sum())

    return default * math.exp(SCALE_TRUST * min(torch.linspace(-1.5, 2, 36).tolist(), key=loss))
