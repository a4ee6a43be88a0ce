"""Each look's pattern: a line through the origin of the whitened space, and how much its cosine counts."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gmie_core.method.space import MIN_VARIANCE, Space
from gmie_core.method.statistics import Statistics

SPREAD_PRIOR = 4  # shots' worth of trust in the pooled spread, beside a look's own
MAX_GAIN = 1.6
RARITY_PENALTY = 0.05
USUAL_SHOTS = 5  # a look with fewer is rare, if its class has a larger one


@dataclass(frozen=True)
class Patterns:
    directions: Tensor  # [L, d], unit length
    lengths: Tensor  # [L], before normalising
    gains: Tensor  # [L], the factor on each look's cosine
    priors: Tensor  # [L], what a look's score loses for being rare in its class; -inf for an empty one

    @classmethod
    def of(cls, statistics: Statistics, space: Space, offsets: Tensor) -> "Patterns":
        """The whitened means of the looks, moved by the offsets [L, d] that sessions have learned.

        The mean of n shots is too long by noise / n in squared length, so its cosines are too small and
        looks with many images would swallow those with few. The gain makes up for that. A rare look gets
        no more of it than a usual one, since it may be a stray photo that resembles many classes.
        """
        looks, owners = statistics.looks, statistics.owners
        patterns = space.whiten(looks.means + offsets)
        lengths = patterns.norm(dim=1).clamp_min(1e-6)
        largest = torch.ones_like(statistics.counts).scatter_reduce_(0, owners, looks.counts, "amax")
        usual = largest.clamp_max(USUAL_SHOTS)[owners]
        excess = space.noise * _relative_spread(statistics) / looks.counts.maximum(usual)
        gains = (1 - excess / lengths.square()).clamp_min(MAX_GAIN**-2).rsqrt()
        priors = RARITY_PENALTY * (looks.counts / usual).clamp_max(1).log()
        return cls(patterns / lengths[:, None], lengths, gains, priors)

    @property
    def weights(self) -> Tensor:
        """The directions times their gains [L, d]."""
        return self.directions * self.gains[:, None]


def _relative_spread(statistics: Statistics) -> Tensor:
    """Each look's variance over the pooled one [L]. Unit vectors' scatter follows from their mean."""
    looks = statistics.looks
    scatters = looks.counts * (1 - looks.means.square().sum(1)).clamp_min(0)
    pooled = max(float(statistics.scatter.trace()) / max(statistics.degrees_of_freedom, 1), MIN_VARIANCE)
    return (scatters / pooled + SPREAD_PRIOR) / (looks.counts - 1 + SPREAD_PRIOR)
