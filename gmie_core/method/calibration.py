"""A version's confidence scale and its threshold for "unknown", both from cross-validation.

The threshold is worked out as a distance, which is -log(similarity).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gmie_core.method.held_out import CrossValidation
from gmie_core.method.state import State

KEPT = 0.97  # the share of held-out scenes that the threshold keeps, at least
DEVIATIONS = 2.3  # how far beyond their mean it lies at most, in deviations of the distance's square root
SPREAD = 0.2  # the deviation to expect, as a share of the mean
SPREAD_PRIOR = 15  # scenes' worth of trust in that
UNRELATED_SHARE = 0.8  # of the distance to an unrelated photo: the threshold where nothing else is known
UNRELATED_PRIOR = 3  # classes' worth of trust in that, beside the held-out classes
GUESS_PRIOR = 4  # scenes' worth of trust in the guess that those two make
LEAST_SHARE = 0.6  # of the nearer of the two, below which the threshold does not go
LEARNED = 1.2  # how much farther from the classes fresh photos lie than shots that were not held out
TYPICAL_SHARE = 0.6  # of the threshold's distance: that of the usual photo, where none was held out
MIN_DISTANCE = 0.02  # saving a photo again moves it about this far
MISFILED = 0.01  # the share of shots whose label may be wrong; they would make every answer look unsure
FITTED = 1000  # images that the scale is fitted on, at most


@dataclass(frozen=True)
class Calibration:
    """The defaults suit a backbone whose embeddings of unrelated photos are orthogonal."""

    logit_scale: float = 16.0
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
    far, strangers = _unrelated_distance(state, unrelated), validation.rival_similarity[validation.rival >= 0]
    stranger = float(_distance(strangers).median()) if len(strangers) else far
    trust = (len(state.counts) - 1) / (len(state.counts) - 1 + UNRELATED_PRIOR)
    limit = guess = trust * stranger + (1 - trust) * far
    typical = TYPICAL_SHARE * guess
    if not validation.estimated.any():
        limit += (LEARNED - 1) * trust * stranger
    else:
        scenes, typical, tight, loose = _own_distances(validation)
        # A margin beyond the held-out scenes is welcome, until it lets in the usual held-out class.
        limit = min(loose, max(tight, stranger, far))
        limit += max(guess - limit, 0) * GUESS_PRIOR / (scenes + GUESS_PRIOR)
    # Shots that hardly vary would have a photo refused for little, however far the next class is.
    limit = max(limit, LEAST_SHARE * min(far, stranger), MIN_DISTANCE)
    scale = _logit_scale(validation, len(state.counts))
    return Calibration(scale, math.exp(-limit), math.exp(-min(typical, 0.95 * limit)))


def _distance(similarity: Tensor) -> Tensor:
    return -similarity.clamp_min(1e-12).log()


def _unrelated_distance(state: State, unrelated: float) -> float:
    # After a ReLU all coordinates are positive, which alone gives unrelated photos this cosine.
    level = float(state.statistics.means.sum(1).square().mean()) / state.dimension
    distance = UNRELATED_SHARE * (1 - max(unrelated, level))
    if len(state.counts) == 1 and state.counts[0] > 1:
        # Whitening stretches what the shots do not show, and no held-out class tells by how much.
        distance *= float(state.space.whitening.square().sum() / state.dimension) ** 0.5
    return distance


def _own_distances(validation: CrossValidation) -> tuple[int, float, float, float]:
    """Of the held-out scenes: their number, their usual distance, and a tight and a loose bound on it."""
    distances = _distance(validation.similarity[validation.estimated])
    _, rows, sizes = validation.scenes[validation.estimated].unique(return_inverse=True, return_counts=True)
    scenes, weights, lengths = len(sizes), 1 / sizes[rows], distances.sqrt()
    mean = float(weights @ lengths) / scenes
    squares = float(weights @ (lengths - mean).square()) + SPREAD_PRIOR * (SPREAD * mean) ** 2
    deviation = math.sqrt(squares / (scenes - 1 + SPREAD_PRIOR) * (1 + 1 / scenes))
    tight = float(distances.quantile(KEPT)) * (1 + 2 / scenes)  # few scenes miss the far ones
    return scenes, mean**2, tight, (mean + DEVIATIONS * deviation) ** 2


def _logit_scale(validation: CrossValidation, classes: int) -> float:
    """Temperature scaling, with a prior that keeps it finite when every shot was classified correctly."""
    default = Calibration.logit_scale
    rows = validation.estimated.nonzero()[:, 0]
    if not len(rows):
        return default
    held = validation[rows[torch.linspace(0, len(rows) - 1, min(len(rows), FITTED)).long()]]

    def loss(log_ratio: float) -> float:
        chances = held.log_chances(default * math.exp(log_ratio))[0].exp()
        return log_ratio**2 - float((chances + MISFILED / classes).log().sum())

    return default * math.exp(min((step / 10 for step in range(-15, 21)), key=loss))
