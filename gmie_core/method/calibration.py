"""A version's confidence scale and its threshold for "unknown", both from cross-validation."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gmie_core.method.state import State
from gmie_core.method.validation import CrossValidation

MARGIN = 0.63  # the threshold, as a share of the lower quartile of the shots' own similarities
PRIOR_SHOTS = 2  # shots' worth of trust in the defaults
SCALE_TRUST = 0.8  # shots from one burst ask for too high a scale, and one or two shots for too low a one
FITTED = 1000  # images that the scale is fitted on, at most


@dataclass(frozen=True)
class Calibration:
    """The defaults serve a version that has no class with a second image."""

    logit_scale: float = 18.0
    threshold: float = 0.25  # the similarity below which an image is unknown, at strictness 0.5
    typical_similarity: float = 0.6  # the threshold at strictness 1

    def threshold_at(self, strictness: float) -> float:
        """The threshold for a strictness from 0, where nothing is below it, to 1."""
        if not 0 <= strictness <= 1:
            raise ValueError(f"Strictness must be from 0 to 1, not {strictness}.")
        if strictness == 0:
            return -1.0
        if strictness <= 0.5:
            return 2 * strictness * self.threshold
        return self.threshold + (2 * strictness - 1) * (self.typical_similarity - self.threshold)


def calibrate(state: State, validation: CrossValidation) -> Calibration:
    """Fit the calibration to how the shots fared when they were held out."""
    default = Calibration()
    own = validation.own_similarity[validation.scored].clamp_min(0)
    if not len(own):
        return default
    trust = len(own) / (len(own) + PRIOR_SHOTS)
    return Calibration(
        logit_scale=_logit_scale(validation, len(state.counts), default.logit_scale),
        threshold=trust * MARGIN * float(own.quantile(0.25)) + (1 - trust) * default.threshold,
        typical_similarity=trust * float(own.quantile(0.5)) + (1 - trust) * default.typical_similarity,
    )


def _logit_scale(validation: CrossValidation, classes: int, default: float) -> float:
    """Temperature scaling, with a prior that keeps it finite when every shot was classified correctly."""
    rows = validation.scored.nonzero()[:, 0]
    rows = rows[torch.linspace(0, len(rows) - 1, min(len(rows), FITTED)).long()]
    own = validation.own_score[rows, None]
    rivals, tail = validation.rival_scores[rows] - own, validation.tail_scores[rows] - own
    tail_weight = torch.tensor(classes / tail.shape[1]).log()

    def loss(log_ratio: Tensor) -> Tensor:
        scale = default * log_ratio.exp()
        logits = torch.cat([torch.zeros_like(own), scale * rivals, scale * tail + tail_weight], 1)
        return logits.clamp_min(-50).logsumexp(1).sum() + log_ratio.square()

    return default * float(
        (SCALE_TRUST * min(torch.linspace(-1.5, 2, 22), key=lambda at: float(loss(at)))).exp()
    )
