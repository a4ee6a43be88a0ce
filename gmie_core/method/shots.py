"""What a session is given: the embeddings of labelled images (shots), and of crops of some of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

CHUNK = 4096  # rows handled at once, wherever memory would otherwise grow with the input
WHOLE_WEIGHT = 3.0  # of a shot itself beside one of its crops, as it is whole images that are classified
FEW_SHOTS = 10  # a class with more gains too little from crops
BULK = 1000  # shots in one session, beyond which it is an import whose time counts


def wants_crops(shots_in_class: int, shots_in_session: int) -> bool:
    """Whether crops of a new shot are worth embedding. `shots_in_class` counts the new ones too."""
    return shots_in_class <= FEW_SHOTS and shots_in_session <= BULK


class Views(NamedTuple):
    """Some shots, each whole and in order, followed by their crops."""

    vectors: Tensor  # [v, d], unit length
    shots: Tensor  # [v], the position of each one's shot among those asked for
    weights: Tensor  # [v], which sum to 1 over each shot


@dataclass(frozen=True)
class Shots:
    embeddings: Tensor  # [n, d], of any length
    labels: Tensor  # [n] class ids
    crops: Mapping[int, Tensor]  # by row, [v, d]

    @classmethod
    def checked(
        cls, embeddings: Tensor, labels: Tensor, crops: Mapping[int, Tensor] | None, dimension: int | None
    ) -> "Shots":
        """As float32 and int64 on the CPU, or a ValueError that says why not."""
        embeddings, labels = checked_examples(embeddings, labels, dimension)
        crops = {row: views.detach().to("cpu", torch.float32) for row, views in (crops or {}).items()}
        for row, views in crops.items():
            if not 0 <= row < len(labels):
                raise ValueError(f"There are crops for row {row}, but only {len(labels)} embeddings.")
            if views.shape[1:] != embeddings.shape[1:] or not views.isfinite().all():
                raise ValueError(f"The crops of row {row} must be finite, as [v, {embeddings.shape[1]}].")
        return cls(embeddings, labels, crops)

    def __len__(self) -> int:
        return len(self.labels)

    def chunks(self) -> Iterator[Tensor]:
        """All rows, a few thousand at a time."""
        yield from torch.arange(len(self)).split(CHUNK)

    def part(self, rows: Tensor) -> "Shots":
        crops = {at: self.crops[row] for at, row in enumerate(rows.tolist()) if row in self.crops}
        return Shots(self.embeddings[rows], self.labels[rows], crops)

    def whole(self, rows: Tensor) -> Tensor:
        """The unit embeddings [r, d] of some shots [r], uncropped."""
        return normalize(self.embeddings[rows])

    def centres(self, rows: Tensor) -> Tensor:
        """The mean [r, d] of each shot's views."""
        views = self.views(rows)
        centres = torch.zeros(len(rows), views.vectors.shape[1])
        return centres.index_add_(0, views.shots, views.vectors * views.weights[:, None])

    def views(self, rows: Tensor) -> Views:
        """A shot's views share its weight, so that crops never count as further shots."""
        part = self.part(rows)
        cropped = [at for at, views in part.crops.items() for _ in range(len(views))]
        shots = torch.tensor([*range(len(rows)), *cropped], dtype=torch.int64)
        vectors = normalize(torch.cat([part.embeddings, *part.crops.values()]))
        weights = torch.ones(len(shots)).index_fill_(0, torch.arange(len(rows)), WHOLE_WEIGHT)
        return Views(vectors, shots, weights / shots.bincount(weights)[shots])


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
