"""Step 1 of a session: all that is remembered of the images, which is sums and no image itself."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

CHUNK = 4096  # rows handled at once, wherever memory would otherwise grow with the input


@dataclass(frozen=True)
class Statistics:
    """Counts and means of normalised embeddings by class, and one within-class scatter for all classes."""

    class_ids: Tensor  # [C] int64, ascending
    counts: Tensor  # [C] int64
    means: Tensor  # [C, d]
    scatter: Tensor  # [d, d]

    @classmethod
    def of(cls, embeddings: Tensor, labels: Tensor) -> "Statistics":
        """Summarise embeddings [n, d], of any length, with their class ids [n]."""
        class_ids, rows, counts = labels.unique(return_inverse=True, return_counts=True)
        dimension = embeddings.shape[1]
        chunks = list(zip(embeddings.split(CHUNK), rows.split(CHUNK), strict=True))
        means = torch.zeros(len(class_ids), dimension)
        for chunk, chunk_rows in chunks:
            means.index_add_(0, chunk_rows, normalize(chunk))
        means /= counts[:, None]
        scatter = torch.zeros(dimension, dimension)
        for chunk, chunk_rows in chunks:
            several = counts[chunk_rows] > 1  # an only image is its own mean
            deviations = normalize(chunk[several]) - means[chunk_rows[several]]
            scatter.addmm_(deviations.T, deviations)
        return cls(class_ids, counts, means, scatter)

    @property
    def degrees_of_freedom(self) -> int:
        """The number of independent deviations in the scatter."""
        return int((self.counts - 1).clamp_min(0).sum())

    def rows(self, class_ids: Tensor) -> Tensor:
        """The row of each class id, or -1 for one that is not here."""
        rows = torch.searchsorted(self.class_ids, class_ids.contiguous()).clamp_max(len(self.class_ids) - 1)
        return torch.where(self.class_ids[rows] == class_ids, rows, -1)

    def symmetric(self) -> "Statistics":
        """With the scatter's lower triangle mirrored. Rounding leaves a product only nearly symmetric."""
        return replace(self, scatter=self.scatter.tril().add_(self.scatter.tril(-1).T))

    def plus(self, other: "Statistics") -> "Statistics":
        """The statistics of both sets of images together."""
        class_ids = torch.cat([self.class_ids, other.class_ids]).unique()
        rows = torch.searchsorted(class_ids, self.class_ids)
        counts = self.counts.new_zeros(len(class_ids)).index_copy_(0, rows, self.counts)
        means = self.means.new_zeros(len(class_ids), self.means.shape[1]).index_copy_(0, rows, self.means)
        return Statistics(class_ids, counts, means, self.scatter)._pooled(other, 1)

    def minus(self, part: "Statistics") -> "Statistics":
        """These statistics without some of their images. An emptied class keeps its row, with count 0."""
        return self._pooled(part, -1)

    def _pooled(self, other: "Statistics", sign: int) -> "Statistics":
        """Chan's pairwise update. With negative counts it undoes itself."""
        rows = self.rows(other.class_ids)
        before, added = self.counts[rows], sign * other.counts
        after = before + added
        share = torch.where(after > 0, added / after, 0)[:, None]
        shift = other.means - self.means[rows]
        scatter = self.scatter.add(other.scatter, alpha=sign).addmm_(shift.T, shift * share * before[:, None])
        return Statistics(
            self.class_ids,
            self.counts.index_copy(0, rows, after),
            self.means.index_add(0, rows, shift * share),
            scatter,
        )


def checked_examples(embeddings: Tensor, labels: Tensor, dimension: int | None) -> tuple[Tensor, Tensor]:
    """Embeddings [n, d] and labels [n] as float32 and int64 on the CPU, or a ValueError that says why not."""
    if embeddings.ndim != 2 or labels.shape != embeddings.shape[:1] or not embeddings.numel():
        raise ValueError(
            "Give at least one embedding as [n, d] and its label as [n], "
            f"not {list(embeddings.shape)} and {list(labels.shape)}."
        )
    if dimension not in (None, embeddings.shape[1]):
        raise ValueError(
            f"The state holds embeddings of {dimension} dimensions, and these have {embeddings.shape[1]}. "
            "Embed the images with the backbone that the state was taught with."
        )
    if labels.is_floating_point():
        raise ValueError("Labels must be integer class ids.")
    embeddings = embeddings.detach().to("cpu", torch.float32)
    broken = ~embeddings.norm(dim=1).isfinite()
    if broken.any():
        raise ValueError(
            f"Embedding {int(broken.nonzero()[0])} holds NaN or infinity. Embed that image again."
        )
    return embeddings, labels.to("cpu", torch.int64)
