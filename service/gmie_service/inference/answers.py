"""From an embedding to an answer."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from gmie_service.inference.models import Model
from gmie_service.registry.inbox import Verdict

#: An answer with less confidence than this is doubtful.
DOUBT = 0.8
#: The classes that an inbox item names.
SUGGESTIONS = 3


class Candidate(NamedTuple):
    class_id: int
    label: str
    probability: float


@dataclass(frozen=True)
class Answer:
    unknown: bool
    similarity: float
    #: Best first.
    top: list[Candidate]
    group: str | None
    group_confidence: float | None

    @property
    def confidence(self) -> float:
        return self.top[0].probability

    @property
    def band(self) -> str:
        return "unknown" if self.unknown else "doubtful" if self.confidence < DOUBT else "sure"

    def verdict(self, model: Model) -> Verdict:
        top = [(each.class_id, each.probability) for each in self.top[:SUGGESTIONS]]
        return Verdict(model.stamp, model.version, self.unknown, top, self.similarity)


@torch.inference_mode()
def answer_all(model: Model, embeddings: Tensor, top_k: int) -> list[Answer]:
    """For embeddings [n, d]."""
    probabilities, similarities, unknown = model.head(embeddings)
    best = probabilities.topk(min(top_k, len(model.class_ids)))
    tops = [
        [
            Candidate(model.class_ids[column], model.names[model.class_ids[column]], value)
            for column, value in top
        ]
        for top in map(zip, best.indices.tolist(), best.values.tolist())
    ]
    groups = _likeliest_groups(model, probabilities)
    rows = zip(unknown.tolist(), similarities.tolist(), tops, groups, strict=True)
    return [Answer(is_unknown, similarity, top, *group) for is_unknown, similarity, top, group in rows]


def answer(model: Model, embedding: Tensor, top_k: int) -> Answer:
    """One image at a time, so that not even the rounding depends on what else was sent."""
    return answer_all(model, embedding[None], top_k)[0]


def _likeliest_groups(model: Model, probabilities: Tensor) -> list[tuple[str | None, float | None]]:
    """A class without a group competes as a group of its own, and gives none when it wins."""
    if not model.groups:
        return [(None, None)] * len(probabilities)
    sums = probabilities.new_zeros(len(probabilities), len(model.groups))
    totals, winners = sums.index_add_(1, model.group_of_column, probabilities).clamp_max(1).max(1)
    names = [model.groups[winner] for winner in winners.tolist()]
    return [
        (name, None if name is None else total) for name, total in zip(names, totals.tolist(), strict=True)
    ]
