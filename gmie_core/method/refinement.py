"""Moves the closed-form patterns of the taught classes and of their neighbours, a neighbourhood at a time."""

from collections import defaultdict
from statistics import fmean

import torch
from torch import Tensor

from gmie_core.method.gip import MIN_CLASSES
from gmie_core.method.graph import Graph
from gmie_core.method.objective import Objective, OldGraph, Samples
from gmie_core.method.settings import SessionSettings
from gmie_core.method.shots import CHUNK, Shots
from gmie_core.method.state import State

GROUP = 128  # taught classes optimised together
STAND_IN_CONFIDENCE = 0.6  # on its logits: a mean is far easier to classify than the shots that it stands for
BYSTANDERS = 32  # other classes that a group moves, at most


@torch.enable_grad()
def refine(
    state: State,
    old_graph: Graph,
    shots: Shots,
    looks: Tensor,
    settings: SessionSettings,
    device: str | torch.device,
) -> tuple[Tensor, dict[str, list[float]]]:
    """The offsets [L, d] after learning the shots, which `state` has counted in those looks [n].

    Also each loss along the way, as the mean over the neighbourhoods.
    """
    if not settings.steps:
        return state.offsets, {}
    owners, lengths = state.statistics.owners, state.patterns.lengths
    directions, offsets = state.patterns.directions.clone(), state.offsets.float()
    histories = defaultdict(list)
    for group in owners[looks].unique().split(GROUP):
        classes = _with_bystanders(group, state.graph.neighbours)
        members = torch.isin(owners, classes).nonzero()[:, 0]
        rows = torch.isin(owners[looks], group).nonzero()[:, 0]
        objective = Objective(
            directions[members].to(device),
            torch.searchsorted(classes, owners[members]).to(device),
            _samples(state, offsets, members, shots, rows, looks[rows], device),
            _old_graph(old_graph, classes, members, directions, owners, device),
            settings,
        )
        learned, losses = objective.minimise()
        moves = (learned.cpu() - directions[members]) * lengths[members, None]
        offsets[members] += state.space.unwhiten_offsets(moves)
        directions[members] = learned.cpu()
        for name, history in losses.items():
            histories[name].append(history)
    return offsets.half(), {name: _mean(runs) for name, runs in histories.items()}


def _with_bystanders(group: Tensor, neighbours: Tensor) -> Tensor:
    """The group's rows and those of its nearest other classes, ascending."""
    nearest_first = neighbours[group].T.flatten()
    others = list(dict.fromkeys(nearest_first[~torch.isin(nearest_first, group)].tolist()))[:BYSTANDERS]
    return torch.cat([group, group.new_tensor(others)]).sort().values


def _samples(
    state: State,
    offsets: Tensor,
    members: Tensor,
    shots: Shots,
    rows: Tensor,
    looks: Tensor,
    device: str | torch.device,
) -> Samples:
    """The views of some shots [r] in those looks [r], and stand-ins for the other shots of the members [l].

    A stand-in is what those shots' directions come to on average: the pattern that they had, shortened by
    the noise about it.
    """
    space, scorer, statistics = state.space, state.scorer, state.statistics
    names = None if scorer.names is None else scorer.names[members]
    own, counts = torch.searchsorted(members, looks), statistics.looks.counts[members]
    sums = statistics.looks.means[members] * counts[:, None]
    size = len(rows) + sum(len(shots.crops.get(row, ())) for row in rows.tolist())
    absent = torch.zeros_like(counts) if state.plain else counts - own.bincount(minlength=len(members))
    earlier = absent.nonzero()[:, 0]
    features = torch.empty(size + len(earlier), state.dimension)
    biases = scorer.biases[members].repeat(len(features), 1)
    targets, weights, at = [], [], 0
    for chunk, chunk_looks in zip(rows.split(CHUNK), own.split(CHUNK), strict=True):
        views = shots.views(chunk)
        span = slice(at, at := at + len(views.shots))
        features[span] = space.project(views.vectors)
        if names is not None:
            biases[span] += views.vectors @ names.T
        targets.append(chunk_looks[views.shots])
        weights.append(views.weights)
        sums.index_add_(0, targets[-1], views.vectors * views.weights[:, None], alpha=-1)

    means = sums[earlier] / absent[earlier, None]
    patterns = space.whiten(means + offsets[members[earlier]])
    spread = space.noise * (1 - 1 / absent[earlier, None])
    features[size:] = patterns / (patterns.square().sum(1, keepdim=True) + spread).sqrt().clamp_min(1e-6)
    if names is not None:
        biases[size:] += means @ names.T

    target, weight = torch.cat([*targets, earlier]), torch.cat([*weights, absent[earlier]])
    owners = statistics.owners[members][target]
    weight /= owners.bincount(weight)[owners]
    # A shot is closer to its own mean than a fresh image is, the more so the larger the gain.
    gains = state.patterns.gains[members]
    gains = torch.where(target[:, None] == torch.arange(len(members)), gains.rsqrt(), gains)
    gains[size:] *= STAND_IN_CONFIDENCE
    biases[size:] *= STAND_IN_CONFIDENCE
    return Samples(*(part.to(device) for part in (features, target, weight, gains, biases)))


def _old_graph(
    graph: Graph,
    classes: Tensor,
    members: Tensor,
    directions: Tensor,
    owners: Tensor,
    device: str | torch.device,
) -> OldGraph | None:
    """The previous graph's edges from those of the classes [c] that were in it, if there are enough."""
    edges = graph.neighbours[classes]
    edges = edges[:, (edges >= 0).any(0)]
    old = (edges >= 0).all(1)
    if not edges.numel() or old.sum() < MIN_CLASSES:
        return None
    outside = (torch.isin(owners, edges[old]) & ~torch.isin(owners, classes)).nonzero()[:, 0]
    parts = classes[old], edges[old], directions[outside], owners[torch.cat([members, outside])]
    return OldGraph(*(part.to(device) for part in parts))


def _mean(runs: list[list[float]]) -> list[float]:
    """Step by step. A run that converged early stays at its last value."""
    return [fmean(run[min(step, len(run) - 1)] for run in runs) for step in range(max(map(len, runs)))]
