"""A state as a safetensors file."""

from typing import TYPE_CHECKING, Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from gmie_core.method.graph import Graph, crowding_bias
from gmie_core.method.names import Names
from gmie_core.method.patterns import Patterns
from gmie_core.method.space import Space
from gmie_core.method.statistics import Looks, Statistics

if TYPE_CHECKING:
    from gmie_core.method.state import State

FORMAT = 2


def write(state: "State") -> bytes:
    """The scatter is symmetric, so only its lower triangle is stored."""
    looks = state.statistics.looks
    tensors = {
        "format": torch.tensor(FORMAT),
        "plain": torch.tensor(state.plain),
        "noise": torch.tensor(state.space.noise, dtype=torch.float64),
        "crops": torch.tensor(state.statistics.crops),
        "class_ids": looks.labels,
        "counts": looks.counts,
        "means": looks.means,
        "scatter": state.statistics.scatter[_lower_triangle(state.dimension)],
        "offsets": state.offsets,
        "crowding": state.crowding,
        "neighbours": state.graph.neighbours.int(),
        "distances": state.graph.distances,
        "named_ids": state.names.class_ids,
        "names": state.names.vectors,
        "corrected_ids": state.corrections.labels,
        "corrections": state.corrections.means.half(),
    }
    return safetensors.torch.save({name: tensor.contiguous() for name, tensor in tensors.items()})


def read(data: bytes) -> dict[str, Any]:
    """The fields of the state."""
    try:
        tensors = safetensors.torch.load(data)
        if (found := int(tensors["format"])) > FORMAT:
            raise ValueError(f"The state has format {found}, and this release reads {FORMAT}. Upgrade gmie.")
        return _fields(tensors, found)
    except (SafetensorError, KeyError) as error:
        raise ValueError(f"These bytes are not a gmie state, or are damaged ({error}).") from error


def _fields(tensors: dict[str, Tensor], found: int) -> dict[str, Any]:
    """Format 1 has one look for each class, and no crops, names or corrections."""
    looks = Looks(tensors["class_ids"], tensors["counts"], tensors["means"])
    dimension, plain, offsets = looks.means.shape[1], bool(tensors["plain"]), tensors["offsets"]
    lower = torch.zeros(dimension, dimension).masked_scatter_(_lower_triangle(dimension), tensors["scatter"])
    statistics = Statistics(looks, lower, 0 if found == 1 else int(tensors["crops"])).symmetric()
    space = Space(statistics, plain=plain, noise=None if found == 1 else float(tensors["noise"]))
    graph = Graph(tensors["neighbours"].long(), tensors["distances"])
    if found == 1:
        names, corrections, crowding = Names.none(dimension), looks[:0], torch.zeros(len(looks))
        if not plain:
            weights = Patterns.of(statistics, space, offsets).weights
            crowding = crowding_bias(torch.linalg.vecdot(weights[:, None], weights[graph.neighbours]))
    else:
        names, crowding = Names(tensors["named_ids"], tensors["names"]), tensors["crowding"]
        labels = tensors["corrected_ids"]
        corrections = Looks(labels, torch.zeros_like(labels), tensors["corrections"].float())
    return {
        "statistics": statistics,
        "space": space,
        "offsets": offsets,
        "crowding": crowding,
        "graph": graph,
        "names": names,
        "corrections": corrections,
    }


def _lower_triangle(dimension: int) -> Tensor:
    return torch.ones(dimension, dimension, dtype=torch.bool).tril_()
