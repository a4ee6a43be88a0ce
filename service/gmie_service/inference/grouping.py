"""Sorts embeddings into groups that look alike, with no labels and no number of groups given."""

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch import Tensor
from torch.nn.functional import normalize

#: Where merging stops, on the way from the usual distance to a nearest neighbour to that between any two.
REACH = 0.45
#: In a small pile of different things even nearest neighbours are unrelated. That is at a distance of 1.
MAX_REACH = 0.7


def group_alike(embeddings: Tensor) -> list[list[int]]:
    """The rows of embeddings [n, d] in groups: the largest first, and in each the most typical row first.

    Ward's linkage keeps groups tight and of a like size, so that one label is right for nearly all of one.
    What the whole pile has in common is taken out first, which gives every backbone the same scale.
    """
    if len(embeddings) < 2:
        return [[row] for row in range(len(embeddings))]
    unit = normalize(embeddings)
    centred = normalize(unit - unit.mean(0))
    distances = torch.cdist(centred, centred).square_().div_(2).numpy()  # 1 - cosine
    np.fill_diagonal(distances, np.inf)
    pairs = squareform(distances, checks=False)
    near, far = np.median(distances.min(1)), np.median(pairs)
    reach = min(near + REACH * (far - near), MAX_REACH)
    clusters = fcluster(linkage(np.sqrt(pairs), "ward"), np.sqrt(reach), "distance")
    groups = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    np.fill_diagonal(distances, 0)
    typical_first = [rows[distances[np.ix_(rows, rows)].sum(1).argsort(kind="stable")] for rows in groups]
    return sorted((rows.tolist() for rows in typical_first), key=lambda rows: (-len(rows), min(rows)))
