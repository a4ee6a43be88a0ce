"""A state as a safetensors file: whole, or as its difference from an earlier state, the base.

A session changes a few rows of each tensor, and adds a few directions to the scatter. So the difference
after a correction is a hundredth of the whole.
"""

import hashlib
from collections.abc import Mapping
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
ROW_WISE = ("means", "offsets", "names", "corrections")  # the large tensors, whose rows a base may hold
ROUNDING = 2e-5  # of the scatter's largest entry: what sums in float32 may have lost


def write(state: "State", base: "State | None") -> bytes:
    """The file is whole if there is no base, or if the scatter has not simply grown from the base's."""
    tensors, scatter = _tensors(state), state.statistics.scatter
    growth = _growth(base.statistics.scatter, scatter) if base and base.dimension == state.dimension else None
    if base is None or growth is None:
        tensors["scatter"] = scatter[_lower_triangle(state.dimension)]  # it is symmetric
    else:
        tensors |= {"growth": growth, "base": _digest(base)}
        shared = _tensors(base)
        for name in ROW_WISE:
            rows = {row.tobytes(): at for at, row in enumerate(shared[name].numpy())}
            found = [rows.get(row.tobytes(), -1) for row in tensors[name].numpy()]
            tensors[f"{name}_in_base"] = sources = torch.tensor(found, dtype=torch.int32)
            tensors[name] = tensors[name][sources < 0]
    return safetensors.torch.save({name: tensor.contiguous() for name, tensor in tensors.items()})


def read(data: bytes, base: "State | None") -> dict[str, Any]:
    """The fields of the state."""
    try:
        tensors = safetensors.torch.load(data)
        if (found := int(tensors["format"])) > FORMAT:
            raise ValueError(f"The state has format {found}, and this release reads {FORMAT}. Upgrade gmie.")
        if "base" in tensors:
            return _fields(_joined(tensors, base))
        dimension = tensors["means"].shape[1]
        lower = torch.zeros(dimension, dimension).masked_scatter_(
            _lower_triangle(dimension), tensors["scatter"]
        )
        return _fields(tensors | {"scatter": lower})
    except (SafetensorError, KeyError) as error:
        raise ValueError(f"These bytes are not a gmie state, or are damaged ({error}).") from error


def _tensors(state: "State") -> dict[str, Tensor]:
    """All but the scatter."""
    looks = state.statistics.looks
    return {
        "format": torch.tensor(FORMAT),
        "plain": torch.tensor(state.plain),
        "noise": torch.tensor(state.space.noise, dtype=torch.float64),
        "crops": torch.tensor(state.statistics.crops),
        "class_ids": looks.labels,
        "counts": looks.counts,
        "means": looks.means,
        "offsets": state.offsets,
        "crowding": state.crowding,
        "neighbours": state.graph.neighbours.int(),
        "distances": state.graph.distances,
        "named_ids": state.names.class_ids,
        "names": state.names.vectors,
        "corrected_ids": state.corrections.labels,
        "corrections": state.corrections.means.half(),
    }


def _fields(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    """Format 1 has one look for each class, no crops, names or corrections, and implies its crowding."""
    looks, first = (
        Looks(tensors["class_ids"], tensors["counts"], tensors["means"]),
        int(tensors["format"]) == 1,
    )
    plain, offsets = bool(tensors["plain"]), tensors["offsets"]
    statistics = Statistics(looks, tensors["scatter"], 0 if first else int(tensors["crops"])).symmetric()
    space = Space(statistics, plain=plain, noise=None if first else float(tensors["noise"]))
    graph = Graph(tensors["neighbours"].long(), tensors["distances"])
    if first:
        names, corrections, crowding = Names.none(offsets.shape[1]), looks[:0], torch.zeros(len(looks))
        if not plain:
            weights = Patterns.of(statistics, space, offsets).weights
            crowd = torch.linalg.vecdot(weights[:, None], weights[graph.neighbours])
            crowding = crowding_bias(crowd, penalty=0.2)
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


def _growth(before: Tensor, after: Tensor) -> Tensor | None:
    """Few rows G [r, d] with after = before + GᵀG, by pivoted Cholesky. None if there are no such rows."""
    added, tolerance = after - before, ROUNDING * float(after.diagonal().max())
    rows, left = torch.zeros(len(after) // 4, len(after)), added.diagonal().clone()
    for rank in range(len(rows)):
        pivot = int(left.argmax())
        if left[pivot] <= tolerance:
            rows = rows[:rank]
            break
        rows[rank] = (added[pivot] - rows[:rank, pivot] @ rows[:rank]) / left[pivot].sqrt()
        left -= rows[rank].square()
    return rows if added.addmm_(rows.T, rows, alpha=-1).abs().max() <= 2 * tolerance else None


def _joined(tensors: dict[str, Tensor], base: "State | None") -> dict[str, Tensor]:
    """A difference's tensors, with what the base holds put back."""
    if base is None or not torch.equal(tensors["base"], _digest(base)):
        raise ValueError("These bytes hold the difference from another state. Give that state as the base.")
    shared = _tensors(base)
    for name in ROW_WISE:
        sources = tensors[f"{name}_in_base"].long()
        own = len(shared[name]) + (sources < 0).cumsum(0) - 1
        tensors[name] = torch.cat([shared[name], tensors[name]])[torch.where(sources < 0, own, sources)]
    return tensors | {"scatter": base.statistics.scatter.addmm(tensors["growth"].T, tensors["growth"])}


def _digest(state: "State") -> Tensor:
    """Tells one base from another."""
    tensors = _tensors(state)
    data = b"".join(tensors[name].numpy().tobytes() for name in ROW_WISE)
    return torch.tensor(list(hashlib.sha256(data).digest()[:8]), dtype=torch.uint8)


def _lower_triangle(dimension: int) -> Tensor:
    return torch.ones(dimension, dimension, dtype=torch.bool).tril_()
