"""How much an image resembles a class at all, whatever the other classes are.

This is measured before whitening, which is fitted to tell the taught classes apart and says little about
anything else.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method.statistics import Statistics

COHESION_PRIOR = 2  # shots' worth of trust in the average class's cohesion, beside a class's own
MIN_COHESION = 0.1


def standardise(vectors: Tensor) -> Tensor:
    """Vectors [n, d] whose products are Pearson correlations.

    A plain cosine would not do: after a ReLU all coordinates are positive, and unrelated images reach 0.6.
    """
    return normalize(vectors - vectors.mean(1, keepdim=True))


def cohesion(statistics: Statistics) -> tuple[Tensor, Tensor]:
    """The correlation to expect between two images of each class [C], and of the average class []."""
    counts, means = statistics.counts, statistics.means
    level = means.sum(1).square() / means.shape[1]  # the share of a cosine that standardising removes
    cosine = (counts * means.square().sum(1) - 1) / (counts - 1).clamp_min(1)
    own = ((cosine - level) / (1 - level).clamp_min(1e-6)).clamp(MIN_COHESION, 1)
    average = own[counts > 1].mean() if (counts > 1).any() else torch.tensor(1.0)
    evidence = (counts - 1).clamp_min(0)
    return (evidence * own + COHESION_PRIOR * average) / (evidence + COHESION_PRIOR), average


def leniency(statistics: Statistics) -> Tensor:
    """The factor [C] on each class's correlation that lets one threshold serve all classes.

    It is above 1 for a class whose images vary more than usual, or that has few of them.
    """
    own, average = cohesion(statistics)
    expected = own / (own + (1 - own) / statistics.counts.clamp_min(1)).sqrt()
    # A varied class's correlations are lower, and also spread wider about their expected value.
    return average.sqrt() / expected * (average / own) ** 0.25
