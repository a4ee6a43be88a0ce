"""What a session minimises, on the changed classes and their neighbours, and the optimiser that does it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from gmie_core.method.gip import preservation_loss
from gmie_core.method.gml import line_distances
from gmie_core.method.grassmann import subspace_distances
from gmie_core.method.orthogonality import orthogonality_loss
from gmie_core.method.scoring import best_of_each
from gmie_core.method.settings import SessionSettings

TOLERANCE = 1e-5  # the change in the loss, for each class, at which the optimiser has converged


@dataclass(frozen=True)
class Samples:
    """What is classified: the shots and their crops, and a stand-in for each look's earlier shots."""

    features: Tensor  # [n, d], in the whitened space
    looks: Tensor  # [n], rows of the neighbourhood's patterns
    weights: Tensor  # [n], which sum to 1 over each class
    gains: Tensor  # [n, l], on the cosine to each pattern
    biases: Tensor  # [n, l], all of a score that no pattern moves


@dataclass(frozen=True)
class OldGraph:
    """The previous graph's edges that start at the old classes of a neighbourhood."""

    rows: Tensor  # [m], rows of the state's classes
    neighbours: Tensor  # [m, k], likewise
    outside: Tensor  # [o, d], the patterns of neighbours that stay as they are
    owners: Tensor  # [l + o], the class of each moving pattern, and then of each outside one

    def distances(self, directions: Tensor) -> Tensor:
        """The edges' lengths [m, k], given the moving patterns [l, d]."""
        patterns = torch.cat([directions, self.outside])
        return subspace_distances(patterns, self.owners, self.rows, self.neighbours)


class _Lbfgs(torch.optim.LBFGS):
    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """torch's own imports its compiler, which would cost the worker 140 MB."""
        self.param_groups.append(self.defaults | param_group)


class Objective:
    """Cross-entropy + beta GML + lambda GIP + gamma orthogonality, of the patterns [l, d] in `start`.

    `owners` [l] numbers their classes from 0.
    """

    def __init__(
        self,
        start: Tensor,
        owners: Tensor,
        samples: Samples,
        old: OldGraph | None,
        settings: SessionSettings,
    ) -> None:
        self.start, self.owners, self.samples, self.settings = start, owners, samples, settings
        self.classes = int(owners.max()) + 1
        self.old = (old, old.distances(start)) if old and settings.gip else None

    def losses(self, patterns: Tensor) -> dict[str, Tensor]:
        """Each term, unweighted, for patterns [l, d] of any length."""
        samples, settings = self.samples, self.settings
        directions = normalize(patterns)
        cosines = samples.features @ directions.T
        scores = best_of_each(cosines * samples.gains + samples.biases, self.owners, self.classes)
        errors = cross_entropy(settings.logit_scale * scores, self.owners[samples.looks], reduction="none")
        shares = samples.weights / samples.weights.sum()
        losses = {"cross_entropy": errors @ shares}
        if settings.gml:
            losses["gml"] = line_distances(cosines.gather(1, samples.looks[:, None])[:, 0]) @ shares
        if self.old:
            graph, before = self.old
            losses["gip"] = preservation_loss(graph.distances(directions), before)
        if settings.gip:
            losses["orthogonality"] = orthogonality_loss(directions, iterations=8)
        return losses

    def minimise(self) -> tuple[Tensor, dict[str, list[float]]]:
        """The learned unit patterns [l, d], and each loss from the start to the end."""
        settings, patterns = self.settings, self.start.contiguous().clone().requires_grad_()
        # Means become sums over classes, so that the terms weigh the same at any size.
        taught = float(self.samples.weights.sum())
        weights = {
            "cross_entropy": taught,
            "gml": settings.gml_weight * taught,
            "gip": settings.gip_weight * (len(self.old[1]) if self.old else 0),
            "orthogonality": settings.orthogonality_weight,
        }
        history = defaultdict(list)

        def evaluate() -> Tensor:
            losses = self.losses(patterns)
            for name, loss in losses.items():
                history[name].append(loss.item())
            total = torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()
            patterns.grad = torch.autograd.grad(total, patterns)[0].contiguous()
            return total.detach()

        if settings.plain:
            optimiser = torch.optim.SGD([patterns], settings.learning_rate)
            for _ in range(settings.steps):
                optimiser.step(evaluate)
        else:
            _Lbfgs(
                [patterns],
                max_iter=settings.steps,
                tolerance_change=TOLERANCE * taught,
                history_size=8,
                line_search_fn="strong_wolfe",
            ).step(evaluate)
        evaluate()
        return normalize(patterns.detach()), history
