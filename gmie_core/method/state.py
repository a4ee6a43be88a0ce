"""What a version knows, and its form as bytes."""

from dataclasses import dataclass
from functools import cached_property

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from gmie_core.method.graph import Graph
from gmie_core.method.space import Space
from gmie_core.method.statistics import Statistics

FORMAT = 1


@dataclass(frozen=True, eq=False)
class State:
    """Everything that the next session and the head need. Its tensors are on the CPU and never change."""

    statistics: Statistics
    offsets: Tensor  # [C, d] float16: pattern minus class mean, as embeddings, so it outlives a whitening
    graph: Graph
    plain: bool

    @property
    def class_ids(self) -> Tensor:
        """[C] int64, ascending."""
        return self.statistics.class_ids

    @property
    def counts(self) -> Tensor:
        """[C] int64, the images that each class has learned."""
        return self.statistics.counts

    @property
    def dimension(self) -> int:
        return self.offsets.shape[1]

    @cached_property
    def space(self) -> Space:
        return Space.fit(self.statistics, plain=self.plain)

    def to_bytes(self) -> bytes:
        """A safetensors file. The scatter is symmetric, so only its lower triangle is stored."""
        tensors = {
            "format": torch.tensor(FORMAT),
            "plain": torch.tensor(self.plain),
            "class_ids": self.class_ids,
            "counts": self.counts,
            "means": self.statistics.means,
            "scatter": self.statistics.scatter[_lower_triangle(self.dimension)],
            "offsets": self.offsets,
            "neighbours": self.graph.neighbours.int(),
            "distances": self.graph.distances,
        }
        return safetensors.torch.save({name: tensor.contiguous() for name, tensor in tensors.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "State":
        """Read what `to_bytes` wrote. Raises ValueError for anything else."""
        try:
            tensors = safetensors.torch.load(data)
            if (found := int(tensors["format"])) != FORMAT:
                raise ValueError(
                    f"The state has format {found}, and this release reads {FORMAT}. Upgrade gmie."
                )
            dimension = tensors["means"].shape[1]
            lower = torch.zeros(dimension, dimension).masked_scatter_(
                _lower_triangle(dimension), tensors["scatter"]
            )
            return cls(
                Statistics(tensors["class_ids"], tensors["counts"], tensors["means"], lower).symmetric(),
                tensors["offsets"],
                Graph(tensors["neighbours"].long(), tensors["distances"]),
                bool(tensors["plain"]),
            )
        except (SafetensorError, KeyError) as error:
            raise ValueError(f"These bytes are not a gmie state, or are damaged ({error}).") from error


def _lower_triangle(dimension: int) -> Tensor:
    return torch.ones(dimension, dimension, dtype=torch.bool).tril_()
