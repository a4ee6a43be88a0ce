"""Grassmann metric learning (Eq. 2 and 3): draw each sample and its class's subspace together."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method.grassmann import residual

ROUNDING = 0.1


def distance_loss(features: Tensor, bases: Tensor) -> Tensor:
    """Eq. 2, averaged over features [n, d] and the bases [n, d, p] of their classes.

    Features are normalised first, or a network could lower the loss by shrinking them. Each term is then
    the sine of the angle between a feature and its subspace.
    """
    return torch.linalg.vector_norm(residual(normalize(features, dim=-1), bases), dim=-1).mean()


def line_distances(cosines: Tensor) -> Tensor:
    """Eq. 2 for unit features and single patterns, from their cosines.

    The tip of the sine is rounded, or a look with one shot would have no gradient to converge by.
    """
    return (1 - cosines.square() + ROUNDING**2).sqrt() - ROUNDING
