"""Photos that are remembered singly. One correction among 200 shots hardly moves their class's pattern."""

import torch
from torch import Tensor

from gmie_core.method.shots import Shots
from gmie_core.method.state import State
from gmie_core.method.statistics import Looks

MOST_AT_ONCE = 200  # a session with more shots is an import, in which a few are always wrong
REMEMBERED = 1000  # corrections in a state, at most
SAFE_LEAD = 0.05  # over the next class; later sessions may use up less
SAME_PHOTO = 0.9995  # the cosine between an embedding and its stored form, at least


def remember(state: State, shots: Shots, rows: Tensor) -> Looks:
    """The state's corrections, and those of the shots [r] that it cannot be trusted to answer rightly.

    A shot is kept also when it lies farther from its class than fresh photos do, since it would be refused
    as unknown.
    """
    if not 0 < len(rows) <= MOST_AT_ONCE:
        return state.corrections
    photos, labels, looks = shots.whole(rows), shots.labels[rows], state.statistics.looks
    own = labels[:, None] == state.class_ids
    scores = state.scores(photos)
    lead = scores[own] - scores.masked_fill(own, -torch.inf).amax(1)
    centres = state.patterns.directions * state.patterns.lengths[:, None]
    distances = torch.cdist(state.space.whiten(photos), centres)
    distances = distances.masked_fill_(labels[:, None] != looks.labels, torch.inf).amin(1)
    weak = (lead < SAFE_LEAD) | (distances.square() > max(state.space.noise, 1e-4))
    added = Looks(labels, torch.zeros_like(labels), photos.half().float())[weak]
    overruled = (state.corrections.means @ added.means.T > SAME_PHOTO).any(1)
    return (state.corrections[~overruled] + added)[-REMEMBERED:]


def still_taught(corrections: Looks, shots: Shots) -> Looks:
    """The corrections whose photos are among the shots, under the classes that they have there."""
    if not len(corrections):
        return corrections
    best = [(shots.whole(chunk) @ corrections.means.T).max(0) for chunk in shots.chunks()]
    labels = torch.stack(
        [shots.labels[chunk[at]] for chunk, (_, at) in zip(shots.chunks(), best, strict=True)]
    )
    cosines, chunks = torch.stack([cosines for cosines, _ in best]).max(0)
    return Looks(labels.gather(0, chunks[None])[0], corrections.counts, corrections.means)[
        cosines > SAME_PHOTO
    ]
