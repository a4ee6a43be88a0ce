"""The classifier that a state stands for."""

from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method.calibration import Calibration
from gmie_core.method.similarity import NEGATIVE_REACH, PHOTO_REACH, Similarity, reaches
from gmie_core.method.state import State

BLOCK = 512  # images that are scored against all classes at once


class Head(torch.nn.Module):
    """Maps raw embeddings to classes. `forward` is plain tensor code, which torch.onnx can export.

    `negatives` [m, d] are raw embeddings of things that belong to no class. `strictness` runs from 0, where
    no similarity is too low, to 1. Classes in `exclude` are never answered. A head that is asked only `once`
    starts sooner, since it inverts no matrix, but it cannot be exported.
    """

    class_ids: Tensor
    centre: Tensor
    whitening: Tensor
    look_labels: Tensor  # [L], the class id of each column of `to_looks`

    def __init__(
        self,
        state: State,
        calibration: Calibration | None = None,
        *,
        negatives: Tensor | None = None,
        strictness: float = 0.5,
        exclude: Collection[int] = (),
        once: bool = False,
    ) -> None:
        super().__init__()
        self.calibration = calibration or Calibration()
        self.threshold = self.calibration.threshold_at(strictness)
        kept = ~torch.isin(state.class_ids, torch.tensor(list(exclude), dtype=torch.int64))
        kept &= state.counts > 0
        if not kept.any():
            raise ValueError("Every class is excluded, so there is nothing to answer.")
        looks = state.looks[kept[state.statistics.rows(state.looks.labels)]]
        self.register_buffer("class_ids", state.class_ids[kept])
        self.register_buffer("centre", state.space.centre)
        self.register_buffer("whitening", None if once else state.space.whitening)
        self._space = state.space if once else None
        self.register_buffer("look_labels", looks.labels)
        self.scorer = state.scorer.only(kept)
        self.to_looks = Similarity(state.space.whiten(looks.means), reaches(state, looks))
        self.to_negatives = (
            Similarity(self.whiten(negatives), NEGATIVE_REACH)
            if negatives is not None and len(negatives)
            else None
        )

    def whiten(self, embeddings: Tensor) -> Tensor:
        """Embeddings [n, d] in the whitened space."""
        if self._space is not None:
            return self._space.whiten(normalize(embeddings))
        return (normalize(embeddings) - self.centre) @ self.whitening

    def project(self, embeddings: Tensor) -> Tensor:
        """Embeddings [n, d] as unit vectors [n, d] in the whitened space."""
        return normalize(self.whiten(embeddings))

    def scores(self, embeddings: Tensor) -> Tensor:
        """Differentiable scores [n, C] on the scale of a cosine. The largest is the answer."""
        return self.scorer(self.project(embeddings), normalize(embeddings))

    def evidence(self, embeddings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Scores [n, C], similarities to the looks [n, L], and that to the nearest negative [n] or 0."""
        whitened = self.whiten(embeddings)
        to_looks = self.to_looks(whitened)
        negative = 0 * to_looks[:, 0] if self.to_negatives is None else self.to_negatives(whitened).amax(1)
        return self.scorer(normalize(whitened), normalize(embeddings)), to_looks, negative

    def forward(self, embeddings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Probabilities [n, C], the similarity to the nearest class [n], and whether it is unknown [n]."""
        scores, to_looks, negative = self.evidence(embeddings)
        similarity = to_looks.amax(1)
        unknown = (similarity < self.threshold) | (similarity < negative)
        return (self.calibration.logit_scale * scores).softmax(1), similarity, unknown

    def classify(self, embeddings: Tensor) -> Tensor:
        """The best class id [n] for each embedding [n, d], unknown or not."""
        return torch.cat([self.class_ids[self.scores(block).argmax(1)] for block in embeddings.split(BLOCK)])

    def similarities(self, embedding: Tensor, photos: Tensor) -> Tensor:
        """The similarity [n] of one embedding [d] to single photos [n, d]: 1 for the same photo."""
        return Similarity(self.whiten(photos), PHOTO_REACH)(self.whiten(embedding[None]))[0]
