"""The incremental session: from the previous state and new embeddings to the next state."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gmie_core.method.corrections import remember, still_taught
from gmie_core.method.graph import Graph
from gmie_core.method.grouping import group_shots
from gmie_core.method.looks import single_looks
from gmie_core.method.names import Names
from gmie_core.method.refinement import refine
from gmie_core.method.settings import SessionSettings
from gmie_core.method.shots import Shots
from gmie_core.method.space import Space
from gmie_core.method.state import State
from gmie_core.method.statistics import Looks, Statistics

DEFAULTS = SessionSettings()


@dataclass(frozen=True)
class SessionResult:
    """The new state, and each loss from the start to the end. A term that did not apply is absent."""

    state: State
    losses: dict[str, list[float]]


@torch.inference_mode(False)
def run_session(
    previous: State | None,
    embeddings: Tensor,
    labels: Tensor,
    settings: SessionSettings = DEFAULTS,
    *,
    crops: Mapping[int, Tensor] | None = None,
    names: Mapping[int, Tensor] | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> SessionResult:
    """Learn new embeddings [n, d], whose labels [n] name new or known classes. No old image is needed.

    `crops` holds the embedded crops [v, d] of some rows, and `names` the embedded names [d] of some class
    ids. The state keeps the names. `seed` picks the shots that a large class's looks are found from.
    """
    shots = Shots.checked(embeddings, labels, crops, previous.dimension if previous else None)
    if settings.plain:
        shots, names = replace(shots, crops={}), None
    before = previous.statistics if previous else Statistics.empty(embeddings.shape[1])
    statistics, looks = _count(before, shots, None, settings, seed)
    all_names = (previous.names if previous else Names.none(embeddings.shape[1])).updated(names)
    result = _learn(previous, statistics, shots, looks, all_names, settings, device)
    return _remembering(result, shots, torch.isin(shots.labels, before.class_ids).nonzero()[:, 0])


@torch.inference_mode(False)
def revise_session(
    previous: State,
    embeddings: Tensor,
    labels: Tensor,
    settings: SessionSettings = DEFAULTS,
    *,
    crops: Mapping[int, Tensor] | None = None,
    names: Mapping[int, Tensor] | None = None,
    merged: Mapping[int, int] | None = None,
    corrected: Collection[int] = (),
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> SessionResult:
    """Learn afresh from ALL embeddings [n, d] that remain after images were deleted or moved.

    Nothing of a deleted image stays. The names carry over, and so do the corrections whose photos remain.
    `merged` gives, for the id of a class that is gone, the class that it went into and that keeps its looks.
    `corrected` are the rows that were just added or moved by hand, and must be answered rightly.
    """
    shots = Shots.checked(embeddings, labels, crops, previous.dimension)
    if settings.plain:
        shots, names = replace(shots, crops={}), None
    known = previous.statistics.looks
    owners = torch.tensor([(merged or {}).get(label, label) for label in known.labels.tolist()])
    guide = replace(known, labels=owners)
    statistics, looks = _count(Statistics.empty(previous.dimension), shots, guide, settings, seed)
    result = _learn(None, statistics, shots, looks, previous.names.updated(names), settings, device)
    state = replace(result.state, corrections=still_taught(previous.corrections, shots))
    rows = torch.tensor(list(corrected), dtype=torch.int64)
    return _remembering(replace(result, state=state), shots, rows)


def _count(
    before: Statistics, shots: Shots, guide: Looks | None, settings: SessionSettings, seed: int
) -> tuple[Statistics, Tensor]:
    if settings.looks and not settings.plain:
        return group_shots(before, shots, guide, seed)
    looks = single_looks(before.looks, shots)
    return before.plus(shots, looks), looks


def _learn(
    previous: State | None,
    statistics: Statistics,
    shots: Shots,
    looks: Tensor,
    names: Names,
    settings: SessionSettings,
    device: str | torch.device,
) -> SessionResult:
    """From statistics that count the shots in those looks [n] to a state. They begin with `previous`'s."""
    statistics, dimension = statistics.symmetric(), len(statistics.scatter)
    classes, owners = len(statistics.class_ids), statistics.owners

    offsets, crowding = torch.zeros(len(owners), dimension).half(), torch.zeros(len(owners))
    old_graph = Graph.blank(classes)
    if previous:
        offsets[: len(previous.offsets)], crowding[: len(previous.offsets)] = (
            previous.offsets,
            previous.crowding,
        )
        old_graph = previous.graph.carried_over(statistics.rows(previous.class_ids), classes)
    graph = Graph(old_graph.neighbours.clone(), old_graph.distances.clone())
    closed_form = State(
        statistics,
        Space(statistics, plain=settings.plain),
        offsets,
        crowding,
        graph,
        names.only(statistics.class_ids),
        previous.corrections if previous else statistics.looks[:0],
    )

    changed = owners[looks].unique()
    searched = graph.stale(changed, turn=int(statistics.counts.sum()))
    graph.search(closed_form.patterns, owners, searched, crowding)
    if len(others := _others(graph.neighbours[changed].unique(), searched)):
        graph.search(closed_form.patterns, owners, others, crowding)
    if settings.plain:
        crowding.zero_()

    offsets, losses = refine(closed_form, old_graph, shots, looks, settings, device)
    state = replace(closed_form, offsets=offsets)
    graph.measure(state.patterns.directions, owners, torch.cat([searched, others]))
    return SessionResult(state, losses)


def _others(rows: Tensor, taken: Tensor) -> Tensor:
    return rows[~torch.isin(rows, taken)]


def _remembering(result: SessionResult, shots: Shots, rows: Tensor) -> SessionResult:
    if result.state.plain:
        return result
    return replace(result, state=replace(result.state, corrections=remember(result.state, shots, rows)))
