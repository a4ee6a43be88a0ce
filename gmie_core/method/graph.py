"""The neighbourhood graph: each class's nearest classes on the Grassmann manifold."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gmie_core.method.grassmann import line_distance

NEIGHBOURS = 8
BLOCK = 256  # rows compared with all classes at once
SEARCHED = 1024  # old classes whose neighbours one session searches for afresh


@dataclass(frozen=True)
class Graph:
    """For each class, its k nearest other classes, nearest first. With one class k is 0."""

    neighbours: Tensor  # [C, k] int64, rows of the state's class_ids
    distances: Tensor  # [C, k], Eq. 6


def nearest_classes(directions: Tensor, rows: Tensor) -> Tensor:
    """The neighbours [r, k] of some rows [r] among all unit patterns [C, d].

    They are chosen by signed cosine: to Eq. 6 opposite patterns are one line, but they share no photos.
    """
    k = min(NEIGHBOURS, len(directions) - 1)
    found = []
    for block in rows.split(BLOCK):
        closeness = (directions[block] @ directions.T).scatter_(1, block[:, None], -2)
        found.append(closeness.topk(k).indices)
    return torch.cat(found)


def measure(directions: Tensor, neighbours: Tensor) -> Graph:
    """The graph with these neighbours [C, k], at their distances between unit patterns [C, d]."""
    cosines = torch.empty(neighbours.shape)
    for column in range(neighbours.shape[1]):
        cosines[:, column] = torch.linalg.vecdot(directions, directions[neighbours[:, column]])
    distances, order = line_distance(cosines).sort(stable=True)
    return Graph(neighbours.gather(1, order), distances)


def find_neighbours(directions: Tensor, known: Tensor, changed: Tensor, turn: int) -> Tensor:
    """Every class's neighbours [C, k], at a cost that grows with C and not with its square.

    `known` [C, k'] holds the previous neighbours, with -1 where there is none, and `changed` the rows that
    this session taught. Up to SEARCHED classes the result is exact. Beyond that, the slow drift of the
    whitening is followed by searching a share of the old classes in each `turn`; the others can only gain
    a changed class as a neighbour.
    """
    count = len(directions)
    if count <= SEARCHED or len(changed) > SEARCHED:
        return nearest_classes(directions, torch.arange(count))
    neighbours = torch.full((count, NEIGHBOURS), -1)
    neighbours[:, : known.shape[1]] = known
    search = (neighbours < 0).any(1).index_fill_(0, changed, True)
    search[(torch.arange(SEARCHED) + turn * SEARCHED) % count] = True
    neighbours[search] = nearest_classes(directions, search.nonzero()[:, 0])
    for block in (~search).nonzero()[:, 0].split(BLOCK):
        old, own = neighbours[block], directions[block]
        kept = torch.linalg.vecdot(directions[old], own[:, None])
        kept.masked_fill_(torch.isin(old, changed), -2)
        best = torch.cat([kept, (own @ directions[changed].T)], 1).topk(NEIGHBOURS).indices
        neighbours[block] = torch.cat([old, changed.expand(len(block), -1)], 1).gather(1, best)
    return neighbours
