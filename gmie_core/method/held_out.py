"""How labelled images fare with a head that has not learned them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor

RIVALS = 8  # other classes whose scores are kept for each image, best first
TAIL = 32  # evenly spaced classes that stand for all the rest


@dataclass(frozen=True)
class HeldOut:
    """Where `scored` is false the head lacks the image's class, or has learned the image after all."""

    labels: Tensor  # [n] class ids
    predicted: Tensor  # [n] class ids
    scored: Tensor  # [n] bool
    rival: Tensor  # [n] the other class that scored best, or -1 if there is none
    own_score: Tensor  # [n]
    rival_scores: Tensor  # [n, RIVALS]; -inf where the head has no further class
    tail_scores: Tensor  # [n, TAIL], weighed by `tail_weight`; -inf for the own class and the rivals
    tail_weight: Tensor  # [n], how many classes each of those stands for
    own_similarity: Tensor  # [n]
    rival_similarity: Tensor  # [n] to the nearest other class, as if its own had never been taught; or 0
    negative_similarity: Tensor  # [n] to the nearest negative example, or 0

    @classmethod
    def of(
        cls, labels: Tensor, class_ids: Tensor, look_labels: Tensor, evidence: tuple[Tensor, Tensor, Tensor]
    ) -> "HeldOut":
        """From a head's `class_ids`, `look_labels` and `evidence`."""
        scores, to_looks, negative = evidence
        classes = len(class_ids)
        own, own_looks = labels[:, None] == class_ids, labels[:, None] == look_labels
        others = scores.masked_fill(own, -torch.inf)
        rival_scores, best = others.topk(min(RIVALS, classes))
        tail = torch.linspace(0, classes - 1, min(TAIL, classes)).round().long()
        return cls(
            labels=labels,
            predicted=class_ids[scores.argmax(1)],
            scored=own.any(1),
            rival=class_ids[best[:, 0]].where(rival_scores[:, 0].isfinite(), -1),
            own_score=scores.masked_fill(~own, -torch.inf).amax(1),
            rival_scores=_padded(rival_scores, RIVALS),
            tail_scores=_padded(others.scatter(1, best, -torch.inf)[:, tail], TAIL),
            tail_weight=torch.full((len(labels),), classes / len(tail)),
            own_similarity=(to_looks * own_looks).amax(1),
            rival_similarity=(to_looks * ~own_looks).amax(1),
            negative_similarity=negative,
        )

    @staticmethod
    def joined(parts: Sequence["HeldOut"]) -> "HeldOut":
        return HeldOut(*(torch.cat([getattr(part, each.name) for part in parts]) for each in fields(HeldOut)))

    def __getitem__(self, rows: Tensor) -> "HeldOut":
        return HeldOut(*(getattr(self, each.name)[rows] for each in fields(HeldOut)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def similarity(self) -> Tensor:
        """[n], as predict gives it."""
        return self.own_similarity.maximum(self.rival_similarity)

    @property
    def near_negative(self) -> Tensor:
        return self.similarity < self.negative_similarity

    def log_chances(self, logit_scale: float | Tensor) -> tuple[Tensor, Tensor]:
        """The log probabilities of the own class [n] and of the rival [n]."""
        own, rivals = logit_scale * self.own_score, logit_scale * self.rival_scores
        tail = logit_scale * self.tail_scores + self.tail_weight.log()[:, None]
        total = torch.cat([own[:, None], rivals, tail], 1).logsumexp(1)
        return own - total, rivals[:, 0] - total


@dataclass(frozen=True)
class CrossValidation(HeldOut):
    """Shots, each scored by a head that was refitted without it."""

    scenes: Tensor  # [n], equal for shots of one scene
    estimated: Tensor  # [n] bool: scored by a head that had no shot of its scene, as later photos will be


def _padded(scores: Tensor, width: int) -> Tensor:
    return torch.nn.functional.pad(scores, (0, width - scores.shape[1]), value=-torch.inf)
