"""What is remembered of the shots: a count and a mean for each look, and one scatter for all."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gmie_core.method.lazy import lazy
from gmie_core.method.shots import Shots

CROP_FREEDOM = 0.6  # what a crop tells of the variation within classes, beside a further shot


@dataclass(frozen=True)
class Looks:
    """Groups of similar shots, in no order. Each belongs to one class, which has one or more."""

    labels: Tensor  # [L] class ids
    counts: Tensor  # [L] int64
    means: Tensor  # [L, d], of unit embeddings

    @classmethod
    def empty(cls, labels: Tensor, dimension: int) -> "Looks":
        return cls(labels, torch.zeros_like(labels), torch.zeros(len(labels), dimension))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | slice) -> "Looks":
        return Looks(self.labels[rows], self.counts[rows], self.means[rows])

    def __add__(self, other: "Looks") -> "Looks":
        return Looks(
            torch.cat([self.labels, other.labels]),
            torch.cat([self.counts, other.counts]),
            torch.cat([self.means, other.means]),
        )


@dataclass(frozen=True)
class Statistics:
    looks: Looks
    scatter: Tensor  # [d, d], of the shots and their crops about the means of their looks
    crops: int = 0  # how many crops are in the scatter

    @classmethod
    def empty(cls, dimension: int) -> "Statistics":
        return cls(Looks.empty(torch.zeros(0).long(), dimension), torch.zeros(dimension, dimension))

    @lazy
    def class_ids(self) -> Tensor:
        """[C] int64, ascending."""
        return self.looks.labels.unique()

    @lazy
    def owners(self) -> Tensor:
        """[L], the row of each look's class."""
        return self.rows(self.looks.labels)

    @lazy
    def counts(self) -> Tensor:
        """[C] int64, the shots of each class."""
        return torch.zeros_like(self.class_ids).index_add_(0, self.owners, self.looks.counts)

    @lazy
    def shares(self) -> Tensor:
        """[L], each look's share of its class's shots."""
        return self.looks.counts / self.counts.clamp_min(1)[self.owners]

    @lazy
    def means(self) -> Tensor:
        """[C, d], of each class over all its looks."""
        means = torch.zeros(len(self.class_ids), len(self.scatter))
        return means.index_add_(0, self.owners, self.looks.means * self.shares[:, None])

    @property
    def degrees_of_freedom(self) -> float:
        """The number of independent deviations in the scatter."""
        return int((self.looks.counts - 1).clamp_min(0).sum()) + CROP_FREEDOM * self.crops

    def rows(self, class_ids: Tensor) -> Tensor:
        """The row of each class id, or -1 for one that is not here."""
        rows = torch.searchsorted(self.class_ids, class_ids.contiguous()).clamp_max(len(self.class_ids) - 1)
        return torch.where(self.class_ids[rows] == class_ids, rows, -1)

    def symmetric(self) -> "Statistics":
        """With the scatter's lower triangle mirrored. Rounding leaves a product only nearly symmetric."""
        return replace(self, scatter=self.scatter.tril().add_(self.scatter.tril(-1).T))

    def plus(self, shots: Shots, looks: Tensor) -> "Statistics":
        """With these shots, each in the look of that row [n]. Rows past the last one open new looks."""
        known = len(self.looks)
        labels = shots.labels.new_zeros(max(int(looks.max()) + 1, known)).index_copy_(0, looks, shots.labels)
        opened = self.looks + Looks.empty(labels[known:], len(self.scatter))
        return replace(self, looks=opened)._pooled(shots, looks, 1)

    def minus(self, shots: Shots, looks: Tensor) -> "Statistics":
        """Without these shots, each from the look of that row [n]. An emptied look stays, with count 0."""
        return self._pooled(shots, looks, -1)

    def _pooled(self, shots: Shots, looks: Tensor, sign: int) -> "Statistics":
        """Chan's pairwise update. With negative counts it undoes itself."""
        rows, groups, sizes = looks.unique(return_inverse=True, return_counts=True)
        means = torch.zeros(len(rows), len(self.scatter))
        for chunk in shots.chunks():
            means.index_add_(0, groups[chunk], shots.centres(chunk))
        means /= sizes[:, None]
        scatter = self.scatter.clone()
        for chunk in shots.chunks():
            views = shots.views(chunk)
            own = groups[chunk][views.shots]
            deviations = (views.vectors - means[own]) * views.weights.sqrt()[:, None]
            deviations = deviations[(sizes[own] > 1) | (views.weights < 1)]  # an only view is its own mean
            scatter.addmm_(deviations.T, deviations, alpha=sign)

        before = self.looks.counts[rows]
        after = (before + sign * sizes).clamp_min(0)
        share = torch.where(after > 0, sign * sizes / after, 0)[:, None]
        shift = means - self.looks.means[rows]
        both = (before > 0) & (after > 0)
        scatter.addmm_(shift[both].T, (shift * share * before[:, None])[both])
        pooled = Looks(
            self.looks.labels,
            self.looks.counts.index_copy(0, rows, after),
            self.looks.means.index_add(0, rows, shift * share),
        )
        return Statistics(pooled, scatter, max(self.crops + sign * sum(map(len, shots.crops.values())), 0))
