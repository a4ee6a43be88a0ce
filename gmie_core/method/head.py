"""The classifier that a state stands for."""

from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method.calibration import Calibration
from gmie_core.method.similarity import leniency, standardise
from gmie_core.method.state import State

BLOCK = 1024  # images that `classify` scores at once


class Head(torch.nn.Module):
    """Maps raw embeddings to classes. `forward` is plain tensor code, which torch.onnx can export.

    `negatives` [m, d] are raw embeddings of things that belong to no class. `strictness` runs from 0, where
    no similarity is too low, to 1. Classes in `exclude` are never answered.
    """

    class_ids: Tensor
    centre: Tensor
    whitening: Tensor
    prototypes: Tensor
    negatives: Tensor | None

    def __init__(
        self,
        state: State,
        calibration: Calibration | None = None,
        *,
        negatives: Tensor | None = None,
        strictness: float = 0.5,
        exclude: Collection[int] = (),
    ) -> None:
        super().__init__()
        calibration = calibration or Calibration()
        kept = ~torch.isin(state.class_ids, torch.tensor(list(exclude), dtype=torch.int64))
        if not kept.any():
            raise ValueError("Every class is excluded, so there is nothing to answer.")
        prototypes = standardise(state.statistics.means) * leniency(state.statistics)[:, None]
        self.register_buffer("class_ids", state.class_ids[kept])
        self.register_buffer("centre", state.space.centre)
        self.register_buffer("whitening", state.space.whitening)
        self.scorer = state.scorer.only(kept)
        self.register_buffer("prototypes", prototypes[kept])
        self.register_buffer(
            "negatives", self.project(negatives) if negatives is not None and len(negatives) else None
        )
        self.logit_scale = calibration.logit_scale
        self.threshold = calibration.threshold_at(strictness)

    def project(self, embeddings: Tensor) -> Tensor:
        """Embeddings [n, d] as unit vectors [n, d] in the whitened space."""
        return normalize((normalize(embeddings) - self.centre) @ self.whitening)

    def scores(self, embeddings: Tensor) -> Tensor:
        """Differentiable scores [n, C] on the scale of a cosine. The largest is the answer."""
        return self.scorer(self.project(embeddings), normalize(embeddings))

    def forward(self, embeddings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Probabilities [n, C], the similarity to the nearest class [n], and whether it is unknown [n]."""
        scores = self.scores(embeddings)
        similarity = (standardise(embeddings) @ self.prototypes.T).amax(1).clamp(-1, 1)
        unknown = similarity < self.threshold
        if self.negatives is not None:
            unknown = unknown | ((self.project(embeddings) @ self.negatives.T).amax(1) > scores.amax(1))
        return (self.logit_scale * scores).softmax(1), similarity, unknown

    def classify(self, embeddings: Tensor) -> Tensor:
        """The best class id [n] for each embedding [n, d], unknown or not."""
        return torch.cat([self.class_ids[self.scores(block).argmax(1)] for block in embeddings.split(BLOCK)])
