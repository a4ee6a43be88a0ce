"""The incremental session: from the previous state and new embeddings to the next state."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method.descent import descend
from gmie_core.method.gip import MIN_CLASSES
from gmie_core.method.graph import Graph, find_neighbours, measure
from gmie_core.method.objective import Neighbourhood, Samples, Snapshot
from gmie_core.method.settings import SessionSettings
from gmie_core.method.space import Patterns, Space
from gmie_core.method.state import State
from gmie_core.method.statistics import Statistics, checked_examples

DEFAULTS = SessionSettings()
GROUP = 128  # changed classes optimised together
BYSTANDERS = 32  # other classes that a group moves, at most
SHOTS = 16  # real shots of a class that take part, at most
DRAWS = 2  # pairs of samples drawn from a class's statistics


@dataclass(frozen=True)
class SessionResult:
    """The new state, and each loss at the start and after every step. A term that did not apply is absent."""

    state: State
    losses: dict[str, list[float]]


@torch.inference_mode(False)
def run_session(
    previous: State | None,
    embeddings: Tensor,
    labels: Tensor,
    settings: SessionSettings = DEFAULTS,
    *,
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> SessionResult:
    """Learn new embeddings [n, d], whose labels [n] name new or known classes. No old image is needed."""
    embeddings, labels = checked_examples(embeddings, labels, previous.dimension if previous else None)
    added = Statistics.of(embeddings, labels)
    statistics = (previous.statistics.plus(added) if previous else added).symmetric()
    session = _Session(previous, statistics, settings, seed, device)
    return session.learn(statistics.rows(added.class_ids), embeddings, labels)


@torch.inference_mode(False)
def revise_session(
    previous: State,
    embeddings: Tensor,
    labels: Tensor,
    settings: SessionSettings = DEFAULTS,
    *,
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> SessionResult:
    """Learn ALL embeddings [n, d] that remain after images were deleted or moved.

    The statistics come from these alone. Learned offsets are dropped too, as they are made of the old
    images. The classes whose images changed, and those that lost a neighbour, are optimised again.
    """
    embeddings, labels = checked_examples(embeddings, labels, previous.dimension)
    statistics = Statistics.of(embeddings, labels).symmetric()
    session = _Session(previous, statistics, settings, seed, device)
    before = previous.statistics.rows(statistics.class_ids)
    moved = (statistics.means - previous.statistics.means[before]).norm(dim=1) > 1e-5
    changed = (before < 0) | (statistics.counts != previous.counts[before]) | moved
    changed |= (session.known.neighbours < 0).any(1)
    session.offsets.zero_()
    return session.learn(changed.nonzero()[:, 0], embeddings, labels)


class _Session:
    """The working copy of a state, on the rows of the new statistics."""

    def __init__(
        self,
        previous: State | None,
        statistics: Statistics,
        settings: SessionSettings,
        seed: int,
        device: str | torch.device,
    ) -> None:
        self.statistics, self.settings, self.device = statistics, settings, device
        self.generator = torch.Generator().manual_seed(seed)
        self.space = Space.fit(statistics, plain=settings.plain)
        count = len(statistics.class_ids)
        k = previous.graph.neighbours.shape[1] if previous else 0
        self.offsets = torch.zeros_like(statistics.means)
        self.known = Graph(torch.full((count, k), -1), torch.zeros(count, k))
        if previous:
            rows = statistics.rows(previous.class_ids)
            kept = rows >= 0
            self.offsets[rows[kept]] = previous.offsets[kept].float()
            self.known.neighbours[rows[kept]] = rows[previous.graph.neighbours[kept]]
            self.known.distances[rows[kept]] = previous.graph.distances[kept]

    @torch.enable_grad()
    def learn(self, changed: Tensor, embeddings: Tensor, labels: Tensor) -> SessionResult:
        """Steps 3 to 5, around the changed rows."""
        settings = self.settings
        patterns = Patterns.of(self.statistics, self.space, self.offsets)
        directions = patterns.directions
        turn = int(self.statistics.counts.sum())
        neighbours = find_neighbours(directions, self.known.neighbours, changed, turn)
        biases = patterns.biases(neighbours)
        shot_rows = self.statistics.rows(labels)
        histories = defaultdict(list)
        for group in changed.split(GROUP) if len(changed) else ():
            members = _with_bystanders(group, neighbours)
            shots = self._choose_shots(group, shot_rows)
            neighbourhood = Neighbourhood(
                patterns.gains[members].to(self.device),
                biases[members].to(self.device),
                self._samples(members, embeddings[shots], shot_rows[shots]),
                self._snapshot(members, directions),
            )
            learned, losses = descend(
                partial(neighbourhood.losses, settings=settings),
                neighbourhood.weights(settings),
                directions[members].to(self.device),
                settings.steps,
                settings.learning_rate,
            )
            moves = (learned.cpu() - directions[members]) * patterns.lengths[members, None]
            self.offsets[members] += self.space.unwhiten_offsets(moves)
            directions[members] = learned.cpu()
            for name, history in losses.items():
                histories[name].append(history)
        state = State(self.statistics, self.offsets.half(), measure(directions, neighbours), settings.plain)
        means = {name: torch.tensor(by_group).mean(0).tolist() for name, by_group in histories.items()}
        return SessionResult(state, means)

    def _choose_shots(self, group: Tensor, shot_rows: Tensor) -> Tensor:
        """The indexes of up to SHOTS random new embeddings of each class of the group."""
        shots = torch.isin(shot_rows, group).nonzero()[:, 0]
        shots = shots[torch.randperm(len(shots), generator=self.generator)]
        rows, order = shot_rows[shots].sort(stable=True)
        return shots[order][torch.arange(len(rows)) - torch.searchsorted(rows, rows) < SHOTS]

    def _samples(self, members: Tensor, shots: Tensor, shot_rows: Tensor) -> Samples:
        """Real shots, and draws that stand in for each class's images that are not at hand."""
        features = self.space.whiten(normalize(shots))
        targets = torch.searchsorted(members, shot_rows)
        at_hand = targets.bincount(minlength=len(members))
        counts = at_hand if self.settings.plain else self.statistics.counts[members]
        weights = 1 / counts[targets]
        absent = (at_hand < counts).nonzero()[:, 0]
        dimension = features.shape[1]
        noise = torch.randn(DRAWS, len(absent), dimension, generator=self.generator)
        noise *= (self.space.noise / dimension) ** 0.5
        draws = self.space.whiten(self.statistics.means[members[absent]]) + torch.cat([noise, -noise])
        shares = (1 - at_hand[absent] / counts[absent]) / (2 * DRAWS)
        return Samples(
            normalize(torch.cat([features, draws.flatten(0, 1)])).to(self.device),
            torch.cat([targets, absent.repeat(2 * DRAWS)]).to(self.device),
            torch.cat([weights, shares.repeat(2 * DRAWS)]).to(self.device),
            len(shots),
        )

    def _snapshot(self, members: Tensor, directions: Tensor) -> Snapshot | None:
        """The members' rows of the previous graph, if enough of them are whole."""
        known = self.known.neighbours[members]
        rows = (known >= 0).all(1).nonzero()[:, 0]
        if len(rows) < MIN_CLASSES or not known.shape[1]:
            return None
        known = known[rows]
        outside = known[~torch.isin(known, members)].unique()
        column = torch.empty(len(directions), dtype=torch.int64)
        column[torch.cat([members, outside])] = torch.arange(len(members) + len(outside))
        parts = rows, column[known], self.known.distances[members[rows]], directions[outside]
        return Snapshot(*(part.to(self.device) for part in parts))


def _with_bystanders(group: Tensor, neighbours: Tensor) -> Tensor:
    """The group's rows and those of its nearest other classes, ascending."""
    nearest_first = neighbours[group].T.flatten()
    others = list(dict.fromkeys(nearest_first[~torch.isin(nearest_first, group)].tolist()))[:BYSTANDERS]
    return torch.cat([group, group.new_tensor(others)]).sort().values
