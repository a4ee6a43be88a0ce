"""Which shots of a class belong together. A class such as "recyclable" holds several kinds of thing.

Likeness is the mean product of unit embeddings, before whitening, which depends on the looks. It is read on
a scale from 0, as unlike as the other classes are, to 1, as alike as the shots of one look.
"""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from gmie_core.method.shots import CHUNK, Shots
from gmie_core.method.statistics import Looks

MAX_LOOKS = 48  # in one class
CLUSTERED = 256  # shots of a class that its clusters are found from; the rest join the nearest
CLUSTER_COST = 2.0  # on the root of the clusters' number for each shot, against the log of their variance
ALIKE = 0.6  # likeness from which clusters are always one, or every scene would be a look
MIXED = 0.2  # likeness between clusters, below which they are looks and not the spread of one
JOINS = 0.6  # likeness from which many new shots join a large look; fewer join sooner
JOIN_PRIOR = 1.5
FEWEST = 6  # shots that can be split
ALONE = 10  # shots that a project's only class needs to be split, with nothing to compare it to


class _Look(NamedTuple):
    row: int
    shots: int
    mean: Tensor


def nearest_looks(known: Looks, shots: Shots) -> Tensor:
    """The row [n] of each shot's nearest look in its own class, or -1 if its class has none."""
    looks = torch.full_like(shots.labels, -1)
    of_class = dict(_groups(known.labels))
    for label, rows in _groups(shots.labels):
        if (own := of_class.get(label)) is not None:
            looks[rows] = own if len(own) == 1 else own[_nearest(known.means[own], shots, rows)]
    return looks


def single_looks(known: Looks, shots: Shots) -> Tensor:
    """The look [n] of each shot when only a new class opens one: a row of `known`, or a row after those."""
    looks = nearest_looks(known, shots)
    looks[looks < 0] = len(known) + shots.labels[looks < 0].unique(return_inverse=True)[1]
    return looks


def find_looks(known: Looks, shots: Shots, generator: torch.Generator, *, afresh: bool) -> Tensor:
    """The look [n] of each shot: a row of `known`, or a row after those.

    The shots that are nearest to one look, or of one new class, are split if they are a mixture. Each part
    joins that look, unless it is too unlike it. With `afresh` the known looks only guide the search: none
    is joined, and the rows start at 0.
    """
    nearest, looks = single_looks(known, shots), torch.empty_like(shots.labels)
    opened = 0 if afresh else len(known)
    strangers = _strangers(known[:0] if afresh else known, shots)
    groups = [(int(shots.labels[rows[0]]), look, rows) for look, rows in _groups(nearest)]
    used = Counter(known.labels[:opened].tolist() + [label for label, look, _ in groups if look >= opened])
    apart: dict[int, list[_Look]] = defaultdict(list)  # by class, what its other known looks turned away
    for label, look, rows in groups:
        stranger, homes = strangers[label], []
        if look < len(known) and not afresh:
            homes = [_Look(look, int(known.counts[look]), known.means[look]), *apart[label]]
        for at, (part, mean) in enumerate(
            _parts(shots, rows, stranger, MAX_LOOKS - used[label] + 1, generator)
        ):
            full = used[label] >= MAX_LOOKS
            home = next((home for home in homes if full or _joins(home, mean, len(part), stranger)), None)
            looks[part] = home.row if home else opened
            if not home:
                apart[label].append(_Look(opened, len(part), mean))
                opened += 1
                used[label] += bool(homes) or at > 0
    return looks


def _strangers(known: Looks, shots: Shots) -> dict[int, Tensor | None]:
    """For each class id, the mean [d] of the other classes. None for a project's only class."""
    class_ids, rows = torch.cat([known.labels, shots.labels]).unique(return_inverse=True)
    if len(class_ids) == 1:
        return {int(class_ids): None}
    sums = torch.zeros(len(class_ids), known.means.shape[1])
    sums.index_add_(0, rows[: len(known)], known.means * known.counts[:, None])
    for chunk in shots.chunks():
        sums.index_add_(0, rows[len(known) :][chunk], shots.centres(chunk))
    means = sums / rows.bincount(torch.cat([known.counts, torch.ones(len(shots))]))[:, None]
    return dict(zip(class_ids.tolist(), (means.sum(0) - means) / (len(means) - 1), strict=True))


def _joins(look: _Look, mean: Tensor, count: int, stranger: Tensor | None) -> bool:
    """Whether `count` shots with this mean [d] belong to the look."""
    if stranger is None:
        return True
    evidence = 1 / (1 / count + 1 / look.shots)
    needed = JOINS * evidence / (evidence + JOIN_PRIOR)
    return bool(look.mean @ (mean - stranger) >= needed * (look.mean @ (look.mean - stranger)))


def _parts(
    shots: Shots, rows: Tensor, stranger: Tensor | None, most: int, generator: torch.Generator
) -> list[tuple[Tensor, Tensor]]:
    """The rows and the mean [d] of each look among some shots [r] of one class."""
    sample = (
        rows if len(rows) <= CLUSTERED else rows[torch.randperm(len(rows), generator=generator)[:CLUSTERED]]
    )
    vectors = shots.centres(sample)
    whole = [(rows, vectors.mean(0))]
    if len(rows) < (ALONE if stranger is None else FEWEST):
        return whole
    products = vectors @ vectors.T
    floor = float(products.min() if stranger is None else vectors.mean(0) @ stranger)
    closest = float(products.clone().fill_diagonal_(-1).amax(1).median())
    clusters = _cluster(products, floor + ALIKE * (closest - floor), most)
    together = clusters[:, None] == clusters
    if together.all():
        return whole
    if stranger is not None:
        between, within = products[~together].mean(), products[together.fill_diagonal_(False)].mean()
        if between - floor > MIXED * (within - floor):
            return whole
    members = one_hot(clusters).float()
    means = members.T @ vectors / members.sum(0)[:, None]
    return [(rows[part], means[cluster]) for cluster, part in _groups(_nearest(means, shots, rows))]


def _cluster(products: Tensor, alike: float, most: int) -> Tensor:
    """A cluster [n] for each vector, from their products [n, n], by average linkage.

    Of the cuts through its tree, the one is taken that leaves the least variance for its number of clusters.
    No two of them have a mean product of `alike` or more.
    """
    count = len(products)
    lengths, sizes = products.diagonal().tolist(), [1] * count  # of each cluster's mean, squared
    links, clusters = products.clone().fill_diagonal_(-torch.inf), torch.arange(count)
    best, lowest, scatter = clusters, math.inf, 0.0
    for left in range(count - 1, 0, -1):
        first, second = divmod(int(links.argmax()), count)
        link, size = float(links[first, second]), sizes[first] + sizes[second]
        a, b = sizes[first] / size, sizes[second] / size
        scatter += size * a * b * (lengths[first] + lengths[second] - 2 * link)
        lengths[first], sizes[first] = (
            a * a * lengths[first] + b * b * lengths[second] + 2 * a * b * link,
            size,
        )
        links[first] = links[:, first] = a * links[first] + b * links[second]
        links[second] = links[:, second] = -torch.inf
        clusters = clusters.masked_fill(clusters == second, first)
        cost = math.log(max(scatter / (count - left), 1e-6)) + CLUSTER_COST * math.sqrt(left / count)
        if left <= max(most, 1) and cost < lowest and links.max() < alike:
            best, lowest = clusters, cost
    return best.unique(return_inverse=True)[1]


def _nearest(means: Tensor, shots: Shots, rows: Tensor) -> Tensor:
    """The nearest [r] of some means [p, d] to each of some shots [r]."""
    halves = means.square().sum(1) / 2
    return torch.cat([(shots.centres(chunk) @ means.T - halves).argmax(1) for chunk in rows.split(CHUNK)])


def _groups(keys: Tensor) -> list[tuple[int, Tensor]]:
    """Each distinct key [n], ascending, with its positions."""
    distinct, counts = keys.unique(return_counts=True)
    return list(zip(distinct.tolist(), keys.argsort(stable=True).split(counts.tolist()), strict=True))
