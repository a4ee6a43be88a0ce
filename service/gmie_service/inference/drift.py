"""Tells from embeddings alone when the photos in use no longer look like the taught ones.

Each photo differs in some direction from the nearest class's mean. For photos of different classes those
directions are unrelated, whatever mix of classes is sent and whether or not they were taught. Blur, other
light or a moved camera pushes all photos the same way. The score is the mean cosine between the directions.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from sqlalchemy.orm import Session
from torch import Tensor
from torch.nn.functional import normalize

from gmie_service import stored_embeddings
from gmie_service.inference.models import Model
from gmie_service.registry import versions
from gmie_service.registry.field import DRIFT_ENDS

#: A check looks at this many distinct pictures, and there is one after every `STEP` of them.
WINDOW = 48
STEP = 16
#: The share of a window's pairs that must be of two classes for those pairs to be judged.
MIN_MIXED = 0.15
#: Photos of one class agree by up to this much without any drift: on the way from its shots, and on the way
#: from the mean of at least `WINDOW` of its earlier photos in use.
USUAL_FROM_SHOTS = 0.6
USUAL_FROM_USE = 0.35
#: The mean of a class's photos in use follows about this many of them.
MEMORY = 1000
#: A class stands for its newest shots, so that teaching photos from use ends the drift that they showed.
NEWEST_SHOTS = 8
NEWEST_NEGATIVES = 200


@dataclass(frozen=True)
class Taught:
    #: Of a class, or of a negative example.
    ids: Sequence[int]
    #: [len(ids), d], of unit embeddings.
    means: Tensor


def load_taught(session: Session, model: Model) -> Taught:
    """From the photos themselves. A version's own means also hold crops, which no photo in use is like."""
    learned = versions.training_set(session, model.project_id, model.version)
    shots = defaultdict(list)
    for image_id, class_id in learned.shots.items():
        shots[class_id].append(image_id)
    owners = {image: class_id for class_id in model.class_ids for image in shots[class_id][-NEWEST_SHOTS:]}
    owners |= {image: image for image in sorted(learned.negatives)[-NEWEST_NEGATIVES:]}
    found, embeddings = stored_embeddings.load(session, model.embedder, model.region, owners)
    ids, rows, counts = torch.tensor([owners[image] for image in found], dtype=torch.int64).unique(
        return_inverse=True, return_counts=True
    )
    sums = torch.zeros(len(ids), embeddings.shape[1]).index_add_(0, rows, normalize(embeddings))
    return Taught(ids.tolist(), sums / counts[:, None])


class DriftWatch:
    """Scores the windows of one project's photos, in the order in which they came."""

    def __init__(self) -> None:
        self._in_use: dict[int, tuple[Tensor, int]] = {}

    def score(self, window: Tensor, taught: Taught) -> float:
        """About 0 without drift, and at most 1. `window` [WINDOW, d] is oldest first."""
        unit = normalize(window)
        nearest = torch.cdist(unit, taught.means).argmin(1)
        # Photos that follow each other often show one thing, which may lie between two classes.
        apart = torch.ones(len(unit), len(unit), dtype=torch.bool).triu(STEP)
        mixed = apart & (nearest[:, None] != nearest)
        if mixed.sum() >= MIN_MIXED * apart.sum():
            score = _agreement(unit - taught.means[nearest], mixed)
        else:
            commonest = int(nearest.mode().values)
            score = self._score_one_class(unit[nearest == commonest], taught, commonest)
        if score < DRIFT_ENDS:
            for photo, row in zip(unit[:STEP], nearest[:STEP].tolist(), strict=True):
                mean, count = self._in_use.get(taught.ids[row], (photo, 0))
                self._in_use[taught.ids[row]] = mean.lerp(photo, 1 / min(count + 1, MEMORY)), count + 1
        return max(score, 0)

    def _score_one_class(self, photos: Tensor, taught: Taught, row: int) -> float:
        """As on a line where nearly every part is good."""
        mean, count = self._in_use.get(taught.ids[row], (photos[0], 0))
        mean, usual = (mean, USUAL_FROM_USE) if count >= WINDOW else (taught.means[row], USUAL_FROM_SHOTS)
        return _agreement(photos - mean, ~torch.eye(len(photos), dtype=torch.bool)) - usual


def _agreement(differences: Tensor, pairs: Tensor) -> float:
    directions = normalize(differences)
    return float((directions @ directions.T)[pairs].mean())
