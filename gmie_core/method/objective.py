"""What step 4 of a session minimises, on the changed classes and their neighbours."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from gmie_core.method.gip import preservation_loss
from gmie_core.method.gml import distance_loss
from gmie_core.method.grassmann import line_distance, orthonormal_basis
from gmie_core.method.orthogonality import orthogonality_loss
from gmie_core.method.settings import SessionSettings


@dataclass(frozen=True)
class Samples:
    """Unit vectors in the whitened space to classify. The real shots come first."""

    features: Tensor  # [n, d]
    targets: Tensor  # [n], rows of the neighbourhood
    weights: Tensor  # [n], which sum to 1 over each class
    shots: int


@dataclass(frozen=True)
class Snapshot:
    """The previous graph's rows for the old classes of a neighbourhood."""

    rows: Tensor  # [m], rows of the neighbourhood
    columns: Tensor  # [m, k], rows of the neighbourhood followed by `outside`
    distances: Tensor  # [m, k]
    outside: Tensor  # [o, d], the unit patterns of neighbours that stay as they are


@dataclass(frozen=True)
class Neighbourhood:
    """The few classes that one optimisation moves, and what it moves them by."""

    gains: Tensor  # [c]
    biases: Tensor  # [c]
    samples: Samples
    snapshot: Snapshot | None

    def losses(self, patterns: Tensor, settings: SessionSettings) -> dict[str, Tensor]:
        """Each term of the objective, unweighted, for patterns [c, d] of any length."""
        samples, snapshot = self.samples, self.snapshot
        bases = orthonormal_basis(patterns[..., None])
        lines = bases[..., 0]
        # A sample is closer to the mean that it is part of than a fresh image is, by the gain squared.
        own = samples.targets[:, None] == torch.arange(len(lines), device=lines.device)
        gains = torch.where(own, 1 / self.gains, self.gains)
        logits = settings.logit_scale * (samples.features @ lines.T * gains + self.biases)
        errors = cross_entropy(logits, samples.targets, reduction="none")
        losses = {"cross_entropy": errors @ samples.weights / samples.weights.sum()}
        if settings.gml:
            own = bases.index_select(0, samples.targets[: samples.shots])
            losses["gml"] = distance_loss(samples.features[: samples.shots], own)
        if settings.gip and snapshot is not None:
            cosines = lines[snapshot.rows] @ torch.cat([lines, snapshot.outside]).T
            distances = line_distance(cosines.gather(1, snapshot.columns))
            losses["gip"] = preservation_loss(distances, snapshot.distances)
        if settings.gip:
            losses["orthogonality"] = orthogonality_loss(lines, iterations=8)
        return losses

    def weights(self, settings: SessionSettings) -> dict[str, float]:
        """Each term's weight. Means become sums over classes, so that a step is the same at any size."""
        return {
            "cross_entropy": len(self.gains),
            "gml": settings.gml_weight * len(self.samples.targets[: self.samples.shots].unique()),
            "gip": settings.gip_weight * (len(self.snapshot.rows) if self.snapshot else 0),
            "orthogonality": settings.orthogonality_weight,
        }
