"""The neighbourhood graph: each class's nearest classes on the Grassmann manifold."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gmie_core.method.grassmann import subspace_distances
from gmie_core.method.patterns import Patterns
from gmie_core.method.scoring import best_of_each

NEIGHBOURS = 8
BLOCK = 128  # classes compared with all others at once
SEARCHED = 1024  # old classes whose neighbours one session searches for afresh
CROWDING_PENALTY = 0.3


@dataclass(frozen=True)
class Graph:
    """For each class, its k nearest other classes, nearest first. With one class k is 0."""

    neighbours: Tensor  # [C, k] int64, rows of the state's class_ids
    distances: Tensor  # [C, k], Eq. 6

    @classmethod
    def blank(cls, classes: int) -> "Graph":
        """With -1 for every neighbour."""
        shape = classes, min(NEIGHBOURS, classes - 1)
        return cls(torch.full(shape, -1), torch.zeros(shape))

    def carried_over(self, rows: Tensor, classes: int) -> "Graph":
        """For `classes` classes, among which the old ones have these rows [C], or -1 if they are gone."""
        graph, kept = Graph.blank(classes), rows >= 0
        k = min(graph.neighbours.shape[1], self.neighbours.shape[1])
        graph.neighbours[rows[kept], :k] = rows[self.neighbours[kept, :k]]
        graph.distances[rows[kept], :k] = self.distances[kept, :k]
        return graph

    def stale(self, changed: Tensor, turn: int) -> Tensor:
        """The rows to search again after some [r] have changed.

        Up to SEARCHED classes that is all of them. Beyond that, the slow drift of the whitening is followed
        by searching another share of the old classes in each `turn`, so that the cost grows with the number
        of classes and not with its square.
        """
        stale = (self.neighbours < 0).any(1).index_fill_(0, changed, True)
        stale[(torch.arange(SEARCHED) + turn * SEARCHED) % len(stale)] = True
        return stale.nonzero()[:, 0]

    def search(self, patterns: Patterns, owners: Tensor, rows: Tensor, crowding: Tensor) -> None:
        """Find the neighbours of some classes [r], and their looks' `crowding` [L], both in place.

        Neighbours are chosen by the signed cosine of the nearest two looks: to Eq. 6 opposite patterns are
        one line, but they share no photos.
        """
        classes, k = self.neighbours.shape
        for block in rows.split(BLOCK):
            looks = torch.isin(owners, block).nonzero()[:, 0]
            cosines = patterns.directions[looks] @ patterns.directions.T
            own = owners[looks, None] == owners
            nearest = cosines.masked_fill(own, -2).topk(min(NEIGHBOURS, len(owners))).indices
            crowd = (cosines.masked_fill(own, 0) * patterns.gains).gather(1, nearest)
            crowding[looks] = crowding_bias(crowd * patterns.gains[looks, None], CROWDING_PENALTY)
            by_class = best_of_each(cosines.masked_fill_(own, -2), owners, classes)
            by_class = best_of_each(by_class.T, torch.searchsorted(block, owners[looks]), len(block)).T
            self.neighbours[block] = by_class.topk(k).indices

    def measure(self, directions: Tensor, owners: Tensor, rows: Tensor) -> None:
        """Sort the neighbours of some classes [r] by their distances between patterns [L, d], in place."""
        for block in rows.split(BLOCK):
            neighbours = self.neighbours[block]
            distances, order = subspace_distances(directions, owners, block, neighbours).sort(stable=True)
            self.neighbours[block], self.distances[block] = neighbours.gather(1, order), distances


def crowding_bias(crowd: Tensor, penalty: float) -> Tensor:
    """What each look's score loses [l], given the products [l, k] of its weights with its nearest rivals'.

    A pattern in the middle of many is close to every photo of them all, and would win too often. The gains
    count here too, or a noisy pattern would pass for a lonely one.
    """
    return crowd.sum(1) * (-penalty / NEIGHBOURS)
