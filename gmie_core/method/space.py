"""Steps 2 and 3 of a session: the whitened space, and each class's closed-form pattern in it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method.graph import NEIGHBOURS
from gmie_core.method.statistics import Statistics

MIN_SHRINKAGE = 0.2
SHRINKAGE_ODDS = 0.3  # classifying wants lower odds of shrinkage than estimating the covariance does
MIN_VARIANCE = 1e-4  # of unit embeddings about their class mean; below it, shots count as identical
CENTRE_PRIOR = 6  # classes at which the centre is half way from the origin to the mean of the classes
SPREAD_PRIOR = 4  # shots' worth of trust in the pooled spread, beside a class's own
MAX_GAIN = 1.6
CROWDING_PENALTY = 0.2


@dataclass(frozen=True)
class Space:
    """An affine map from normalised embeddings to where within-class variation is about equal every way."""

    centre: Tensor  # [d]
    whitening: Tensor  # [d, d], upper triangular
    plain: bool
    noise: float  # the expected squared distance, in this space, of a fresh image from its class's true mean

    @classmethod
    def fit(cls, statistics: Statistics, *, plain: bool) -> "Space":
        """Centre and whiten by the shrunk within-class covariance. The plain space changes nothing."""
        dimension = len(statistics.scatter)
        identity = torch.eye(dimension)
        if plain:
            return cls(torch.zeros(dimension), identity, True, 0.0)
        present = (statistics.counts > 0).float()
        # A few classes centred on their own mean point away from each other, and one class vanishes. But
        # whitening magnifies whatever of the centre is left, so with more classes it must go quickly.
        classes = present.sum()
        centre = present @ statistics.means / classes / (1 + (CENTRE_PRIOR / classes) ** 3)
        freedom = statistics.degrees_of_freedom
        trace = float(statistics.scatter.trace())
        if freedom == 0 or trace < MIN_VARIANCE * freedom:
            return cls(centre, identity, False, 0.0)

        covariance = statistics.scatter * (dimension / trace)  # mean variance 1
        shrinkage = _shrinkage(covariance, freedom)
        target = shrinkage * (covariance.diagonal() + 1) / 2
        covariance.mul_(1 - shrinkage).diagonal().add_(target)
        factor = torch.linalg.cholesky(covariance)
        whitening = torch.linalg.solve_triangular(factor, identity, upper=False, left=False).T

        # The shots that the whitening was fitted on look calmer in it than fresh ones will. `fitted` is
        # the trace of the fit's hat matrix, which gives their leave-one-out spread.
        fitted = dimension - float(target @ whitening.square().sum(1))
        seen = fitted / (1 - shrinkage) * trace / (freedom * dimension)
        return cls(centre, whitening, False, seen / max(1 - fitted / freedom, 0.25))

    def whiten(self, vectors: Tensor) -> Tensor:
        """Map normalised embeddings, or means of them, [n, d] into the space."""
        return (vectors - self.centre) @ self.whitening

    def unwhiten_offsets(self, offsets: Tensor) -> Tensor:
        """Map differences [n, d] in the space back to differences of embeddings."""
        return torch.linalg.solve_triangular(self.whitening, offsets, upper=True, left=False)


def _shrinkage(covariance: Tensor, freedom: int) -> float:
    """How far to shrink a covariance of mean variance 1, from the oracle approximating shrinkage (OAS)."""
    dimension = len(covariance)
    energy = float(torch.linalg.vector_norm(covariance)) ** 2
    oas = min((energy + dimension**2) / max((freedom + 1) * (energy - dimension), 1e-6), 0.99)
    return MIN_SHRINKAGE + (1 - MIN_SHRINKAGE) * SHRINKAGE_ODDS * oas / (SHRINKAGE_ODDS * oas + 1 - oas)


@dataclass(frozen=True)
class Patterns:
    """One line through the origin of the space for each class: a point on G(d, 1)."""

    directions: Tensor  # [C, d], unit length
    lengths: Tensor  # [C], before normalising
    gains: Tensor  # [C], the factor on each class's cosine
    crowding_penalty: float

    @classmethod
    def of(cls, statistics: Statistics, space: Space, offsets: Tensor | None = None) -> "Patterns":
        """The whitened class means, moved by the offsets [C, d] that sessions have learned.

        The mean of n shots is too long by noise / n in squared length, so its cosines are too small and
        classes with many images would swallow those with few. The gain makes up for that.
        """
        patterns = space.whiten(statistics.means if offsets is None else statistics.means + offsets)
        lengths = patterns.norm(dim=1).clamp_min(1e-6)
        excess = space.noise * _relative_spread(statistics) / statistics.counts.clamp_min(1)
        gains = (1 - excess / lengths.square()).clamp_min(MAX_GAIN**-2).rsqrt()
        return cls(normalize(patterns), lengths, gains, 0.0 if space.plain else CROWDING_PENALTY)

    @property
    def weights(self) -> Tensor:
        """The directions times their gains [C, d]."""
        return self.directions * self.gains[:, None]

    def biases(self, neighbours: Tensor) -> Tensor:
        """What each class's score loses [C] for lying in a crowd, given its graph neighbours [C, k].

        A pattern in the middle of many is close to every photo of them all, and would win too often. The
        gains count here too, or a noisy pattern would pass for a lonely one.
        """
        weights = self.weights
        crowding = torch.zeros(len(weights))
        for column in neighbours.T:
            crowding += torch.linalg.vecdot(weights, weights[column])
        return crowding * (-self.crowding_penalty / NEIGHBOURS)


def _relative_spread(statistics: Statistics) -> Tensor:
    """Each class's variance over the pooled one [C]. Unit vectors' scatter follows from their mean."""
    scatters = statistics.counts * (1 - statistics.means.square().sum(1)).clamp_min(0)
    pooled = max(float(statistics.scatter.trace()) / max(statistics.degrees_of_freedom, 1), MIN_VARIANCE)
    return (scatters / pooled + SPREAD_PRIOR) / (statistics.counts - 1 + SPREAD_PRIOR)
