"""Which shots of a class belong together. A class such as "recyclable" holds several kinds of thing."""

import torch
from torch import Tensor

from gmie_core.method.shots import Shots
from gmie_core.method.statistics import Looks


def find_looks(known: Looks, shots: Shots, *, split: bool) -> Tensor:
    """The look [n] of each shot: a row of `known`, or a new row after those."""
    looks, opened = torch.zeros_like(shots.labels), len(known)
    for label, rows in _by_class(shots.labels):
        own = (known.labels == label).nonzero()[:, 0]
        looks[rows] = own[0] if len(own) else opened
        opened += not len(own)
    return looks


def nearest_looks(known: Looks, shots: Shots) -> Tensor:
    """The row [n] of each shot's nearest look in its own class."""
    return find_looks(known, shots, split=False)


def _by_class(labels: Tensor) -> list[tuple[int, Tensor]]:
    class_ids, counts = labels.unique(return_counts=True)
    return list(zip(class_ids.tolist(), labels.argsort(stable=True).split(counts.tolist()), strict=True))
