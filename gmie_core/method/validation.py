"""Cross-validation of the closed-form head, from the statistics and without a session."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method.space import Patterns, Space
from gmie_core.method.state import State
from gmie_core.method.statistics import Statistics, checked_examples

RIVALS = 16  # scores of other classes kept for each image
BLOCK = 512  # images scored against all classes at once


@dataclass(frozen=True)
class CrossValidation:
    """How each image fared with a head that had not seen it. Where `scored` is false, only rivals count."""

    labels: Tensor  # [n] class ids
    predicted: Tensor  # [n] class ids
    scored: Tensor  # [n] bool: false if its class had no image outside its fold
    rival: Tensor  # [n] the other class that scored best, or -1 if there is none
    own_score: Tensor  # [n]
    rival_scores: Tensor  # [n, r], best first; -inf for a class that was absent from the fold's head
    own_similarity: Tensor  # [n] to its class's other images
    rival_similarity: Tensor  # [n] to the rival, or -1


def cross_validate(state: State, embeddings: Tensor, labels: Tensor, folds: Tensor) -> CrossValidation:
    """Score embeddings [n, d] that `state` has learned, each by a head refitted without its fold [n]."""
    embeddings, labels = checked_examples(embeddings, labels, state.dimension)
    rows = state.statistics.rows(labels)
    if (rows < 0).any() or (rows.bincount(minlength=len(state.counts)) > state.counts).any():
        raise ValueError("Cross-validation takes only images that the state has learned.")
    count, rivals = len(rows), min(RIVALS, len(state.counts) - 1)
    scored = torch.zeros(count, dtype=torch.bool)
    own_score, own_similarity, rival_similarity = torch.zeros(3, count)
    rival_scores, rival_rows = torch.zeros(count, rivals), rows.clone()
    only_image = state.counts[rows] == 1
    for fold in folds.unique():
        held = folds == fold
        out = held & ~only_image
        rest = state.statistics
        if out.any():
            rest = rest.minus(Statistics.of(embeddings[out], labels[out]))
        space = Space.fit(rest, plain=state.plain)
        patterns = Patterns.of(rest, space)
        weights = patterns.directions * patterns.gains[:, None]
        biases = torch.zeros(len(weights)) if state.plain else patterns.biases(state.graph.neighbours)
        biases[rest.counts == 0] = -torch.inf
        scored[out] = rest.counts[rows[out]] > 0
        for block in held.nonzero()[:, 0].split(BLOCK):
            unit, own = normalize(embeddings[block]), rows[block]
            scores = torch.addmm(biases, normalize(space.whiten(unit)), weights.T)
            own_score[block] = scores.gather(1, own[:, None])[:, 0]
            own_similarity[block] = torch.linalg.vecdot(unit, normalize(rest.means[own]))
            if rivals:
                rival_scores[block], best = scores.scatter_(1, own[:, None], -torch.inf).topk(rivals)
                rival_rows[block] = best[:, 0]
                rival_similarity[block] = torch.linalg.vecdot(unit, normalize(rest.means[best[:, 0]]))
    best_rival = rival_scores[:, 0] if rivals else torch.full((count,), -torch.inf)
    contested = best_rival.isfinite()
    rival = torch.where(contested, state.class_ids[rival_rows], -1)
    return CrossValidation(
        labels=labels,
        predicted=torch.where(best_rival > own_score, rival, labels),
        scored=scored,
        rival=rival,
        own_score=own_score,
        rival_scores=rival_scores,
        own_similarity=own_similarity,
        rival_similarity=torch.where(contested, rival_similarity, -1),
    )
