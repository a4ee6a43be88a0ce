"""The whitened space, in which the shots of a class vary about equally in every direction."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method.lazy import lazy
from gmie_core.method.statistics import Statistics

MIN_SHRINKAGE = 0.2
SHRINKAGE_ODDS = 0.3  # classifying wants lower odds of shrinkage than estimating the covariance does
MIN_VARIANCE = 1e-4  # of unit embeddings about their look's mean; below it, shots count as identical
BETWEEN_LOOKS = 0.03  # of the scatter between the looks of a class, which may be scenes, is whitened too
CENTRE_PRIOR = 6  # classes at which the centre is half way from the origin to the mean of the classes
BAND = 192  # rows of the whitening that are solved for at a time


class _Fit(NamedTuple):
    factor: Tensor  # [d, d], upper triangular, of the shrunk covariance
    shrinkage: float
    target: Tensor  # [d], the variances that it was shrunk toward
    variance: float  # the mean one of a shot, before whitening


class Space:
    """An affine map that centres unit embeddings and whitens them by the shrunk covariance within looks.

    The plain space changes nothing. It is fitted on first use, and sooner done if it is given its `noise`.
    """

    def __init__(self, statistics: Statistics, *, plain: bool, noise: float | None = None) -> None:
        self.plain, self._statistics, self._noise = plain, statistics, noise
        self.centre = torch.zeros(len(statistics.scatter)) if plain else _centre(statistics)

    @lazy
    def noise(self) -> float:
        """The expected squared distance, in the space, of a fresh image from the true mean of its look."""
        if not self._whitens:
            return 0.0
        if self._noise is not None:
            return self._noise
        # The shots that the whitening was fitted on look calmer in it than fresh ones will. `fitted` is
        # the trace of the fit's hat matrix, which gives their leave-one-out spread.
        fit = self._fit
        fitted = len(self.centre) - fit.shrinkage * float(fit.target @ self.whitening.norm(dim=1).square())
        seen = fitted / (1 - fit.shrinkage) * fit.variance
        return seen / max(1 - fitted / self._statistics.degrees_of_freedom, 0.25)

    @lazy
    def whitening(self) -> Tensor:
        """The map's matrix [d, d], upper triangular. Solving band by band passes over most of its zeros."""
        factor = self._fit.factor
        inverse = torch.zeros(factor.shape)
        for start in range(0, len(factor), BAND):
            band = inverse[start : start + BAND, start:]
            band.copy_(_solve(factor[start:, start:], torch.eye(*band.shape)))
        return inverse

    def whiten(self, vectors: Tensor) -> Tensor:
        """Map unit embeddings, or means of them, [n, d] into the space."""
        return _solve(self._fit.factor, vectors - self.centre)

    def project(self, vectors: Tensor) -> Tensor:
        """Their directions [n, d] in the space."""
        return normalize(self.whiten(vectors))

    def unwhiten_offsets(self, offsets: Tensor) -> Tensor:
        """Map differences [n, d] in the space back to differences of embeddings."""
        return offsets @ self._fit.factor

    @property
    def _whitens(self) -> bool:
        freedom = self._statistics.degrees_of_freedom
        return not self.plain and 0 < MIN_VARIANCE * freedom <= float(self._statistics.scatter.trace())

    @lazy
    def _fit(self) -> _Fit:
        statistics, dimension = self._statistics, len(self.centre)
        if not self._whitens:
            return _Fit(torch.eye(dimension), 1.0, torch.ones(dimension), 0.0)
        freedom, between = statistics.degrees_of_freedom, _between_looks(statistics)
        trace = float(statistics.scatter.trace()) + BETWEEN_LOOKS * float(between.square().sum())
        scale = dimension / trace  # to a mean variance of 1
        covariance = statistics.scatter.addmm(between.T, between, beta=scale, alpha=BETWEEN_LOOKS * scale)
        least = _shrinkage(covariance, freedom)
        target = (covariance.diagonal().clamp_min(0) + 1) / 2
        # Taking out embeddings that differ from the learned ones, as another runtime's do, can leave a
        # scatter with negative variances. More shrinkage outweighs them.
        for shrinkage in (least, (1 + least) / 2, (9 + least) / 10, 1.0):
            shrunk = covariance * (1 - shrinkage)
            shrunk.diagonal().add_(shrinkage * target)
            factor, failed = torch.linalg.cholesky_ex(shrunk.T)
            if not failed:
                break
        return _Fit(factor.T, shrinkage, target, trace / (freedom * dimension))


def _solve(factor: Tensor, vectors: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(factor, vectors, upper=True, left=False)


def _centre(statistics: Statistics) -> Tensor:
    """The mean of the classes, held back while there are few.

    A few classes centred on their own mean point away from each other, and one class vanishes. But whitening
    magnifies whatever of the centre is left, so with more classes it must go quickly.
    """
    classes = (statistics.counts > 0).sum().clamp_min(1)
    return statistics.shares @ statistics.looks.means / classes / (1 + (CENTRE_PRIOR / classes) ** 3)


def _between_looks(statistics: Statistics) -> Tensor:
    """Deviations [l, d] whose scatter is that of the looks about the means of their classes."""
    several = (statistics.shares > 0) & (statistics.shares < 1)
    looks = statistics.looks[several]
    return (looks.means - statistics.means[statistics.owners[several]]) * looks.counts.sqrt()[:, None]


def _shrinkage(covariance: Tensor, freedom: float) -> float:
    """How far to shrink a covariance of mean variance 1, from the oracle approximating shrinkage (OAS)."""
    dimension = len(covariance)
    energy = float(torch.linalg.vector_norm(covariance)) ** 2
    oas = min((energy + dimension**2) / max((freedom + 1) * (energy - dimension), 1e-6), 0.99)
    return MIN_SHRINKAGE + (1 - MIN_SHRINKAGE) * SHRINKAGE_ODDS * oas / (SHRINKAGE_ODDS * oas + 1 - oas)
