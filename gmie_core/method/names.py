"""Class names as evidence, weighed by how well they predict the shots."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

from gmie_core.method.statistics import Statistics

SHARPNESS = 150.0  # turns cosines between images and texts into logits
WEIGHT = 3.0  # of a name beside one shot, in a project whose names are all useful
DECAY = 0.4  # the weight falls with this power of the number of shots
ROUNDS = 20
BLOCK = 8  # looks whose candidates fit the processor's cache together


@dataclass(frozen=True)
class Names:
    """Embedded texts, whose product with an image's unit embedding says how well they fit it."""

    class_ids: Tensor  # [N] int64
    vectors: Tensor  # [N, d] float16

    @classmethod
    def none(cls, dimension: int) -> "Names":
        return cls(torch.zeros(0).long(), torch.zeros(0, dimension).half())

    def updated(self, names: Mapping[int, Tensor] | None) -> "Names":
        """With these names [d] by class id. A known class keeps its row."""
        if not names:
            return self
        vectors = dict(zip(self.class_ids.tolist(), self.vectors, strict=True))
        for class_id, vector in names.items():
            vectors[class_id] = vector.detach().to("cpu", torch.float16)
            if vector.shape != self.vectors.shape[1:] or not vectors[class_id].isfinite().all():
                raise ValueError(
                    f"The name of class {class_id} must be finite, as [{self.vectors.shape[1]}]."
                )
        return Names(torch.tensor(list(vectors)), torch.stack(list(vectors.values())))

    def only(self, class_ids: Tensor) -> "Names":
        kept = torch.isin(self.class_ids, class_ids)
        return Names(self.class_ids[kept], self.vectors[kept])

    def evidence(self, statistics: Statistics, neighbours: Tensor) -> tuple[Tensor | None, Tensor]:
        """What each look adds to its score: a vector [L, d] for the unit embedding, and a bias [L].

        A look's own name competes with those of its class's `neighbours` [C, k] for the look's mean. A look
        whose name loses borrows the names that fit it, so that a look-alike with a better name gains nothing
        on it. The bias takes off what a fitting name usually adds, since the weights differ.
        """
        looks, owners = statistics.looks, statistics.owners
        if len(self.class_ids) < 2:
            return None, torch.zeros(len(looks))
        rows = statistics.rows(self.class_ids)
        vectors = torch.zeros(len(statistics.class_ids), looks.means.shape[1])
        vectors[rows] = self.vectors.float()
        candidates = torch.cat([owners[:, None], neighbours[owners]], 1)
        blocks = zip(candidates.split(BLOCK), looks.means.split(BLOCK), strict=True)
        fits = torch.cat(
            [torch.linalg.vecdot(embedding(own, vectors), means[:, None]) for own, means in blocks]
        )
        chances = (SHARPNESS * fits).softmax(1)
        right, useful = _usefulness(chances[:, 0] * candidates.shape[1], statistics.shares)
        mix = chances * (1 - right[:, None])
        mix[:, 0] += right
        weights = WEIGHT * useful * looks.counts.clamp_min(1) ** -DECAY
        texts = embedding_bag(candidates, vectors, per_sample_weights=mix, mode="sum")
        return texts * weights[:, None], -weights * (mix * fits).sum(1).mean()


def _usefulness(odds: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """The chance that each look's name is useful [L], and the share of such names [], by EM.

    `odds` [L] say how many times better than chance each name did, and `shares` [L] how much its look counts.
    """
    useful = torch.tensor(0.5)
    for _ in range(ROUNDS):
        right = useful * odds / (useful * odds + 1 - useful)
        useful = (right @ shares + 0.5) / (shares.sum() + 1)
    return right, useful
