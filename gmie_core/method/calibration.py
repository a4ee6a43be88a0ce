"""A version's confidence scale and its threshold for "unknown", from cross-validation."""

from dataclasses import dataclass

import torch

from gmie_core.method.state import State
from gmie_core.method.validation import CrossValidation


@dataclass(frozen=True)
class Calibration:
    logit_scale: float = 20.0
    threshold: float = 0.3  # the similarity below which an image is unknown, at the default strictness
    typical_similarity: float = 0.7


def calibrate(state: State, validation: CrossValidation) -> Calibration:
    scored = validation.scored
    if not scored.any():
        return Calibration()
    own = validation.own_similarity[scored]
    scores = torch.cat([validation.own_score[:, None], validation.rival_scores], 1)[scored]
    scales = torch.logspace(0.5, 2, 31)
    loss = -(scales[:, None, None] * scores).log_softmax(2)[..., 0].sum(1) + 5 * (scales / 20).log().square()
    return Calibration(float(scales[loss.argmin()]), 0.8 * float(own.quantile(0.05)), float(own.median()))
