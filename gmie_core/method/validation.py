"""Cross-validation of the closed-form head, from the statistics and without a session."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method.shots import checked_examples
from gmie_core.method.similarity import leniency, standardise
from gmie_core.method.state import State

RIVALS = 8  # other classes whose scores are kept for each image, best first
TAIL = 32  # evenly spaced classes that stand for all the rest
BLOCK = 512  # images scored against all classes at once


@dataclass(frozen=True)
class CrossValidation:
    """How each image fared with a head that had not seen it.

    Where `scored` is false the image's class had no other image to be recognised by, and its own score and
    similarity mean nothing.
    """

    labels: Tensor  # [n] class ids
    predicted: Tensor  # [n] class ids
    scored: Tensor  # [n] bool
    rival: Tensor  # [n] the other class that scored best, or -1 if there is none
    own_score: Tensor  # [n]
    rival_scores: Tensor  # [n, r]; -inf where the fold's head had no further class
    tail_scores: Tensor  # [n, t]; -inf for the image's own class and its rivals
    own_similarity: Tensor  # [n], as the head measures it for "unknown"
    rival_similarity: Tensor  # [n], or -1 if there is no rival


@torch.inference_mode(False)
def cross_validate(
    state: State, embeddings: Tensor, labels: Tensor, folds: Tensor, *, threads: int = 1
) -> CrossValidation:
    """Score embeddings [n, d] that `state` has learned, each by a head refitted without its fold [n].

    `threads` folds are fitted at a time, which does not change the result.
    """
    embeddings, labels = checked_examples(embeddings, labels, state.dimension)
    count, classes = len(labels), len(state.counts)
    rows = state.statistics.rows(labels)
    if (rows < 0).any() or (rows.bincount(minlength=classes) > state.counts).any():
        raise ValueError("Cross-validation takes only images that the state has learned.")
    rivals = max(min(RIVALS, classes - 1), 1)
    tail = torch.linspace(0, classes - 1, min(TAIL, classes)).round().long()
    scored, rival_rows = torch.zeros(count, dtype=torch.bool), torch.zeros_like(rows)
    own_score, own_similarity, rival_similarity = torch.zeros(3, count)
    rival_scores, tail_scores = torch.zeros(count, rivals), torch.zeros(count, len(tail))

    def score(fold: Tensor) -> None:
        held = folds == fold
        out = held & (state.counts[rows] > 1)  # a one-image class stays in, to compete
        refitted = state.without(embeddings[out], labels[out]) if out.any() else state
        rest = refitted.statistics
        scored[out] = rest.counts[rows[out]] > 0
        prototypes = standardise(rest.means) * leniency(rest)[:, None]
        for block in held.nonzero()[:, 0].split(BLOCK):
            unit, own = normalize(embeddings[block]), rows[block, None]
            scores = refitted.scores(unit)
            own_score[block] = scores.gather(1, own)[:, 0]
            rival_scores[block], best = scores.scatter_(1, own, -torch.inf).topk(rivals)
            tail_scores[block] = scores.scatter_(1, best, -torch.inf)[:, tail]
            rival_rows[block] = best[:, 0]
            standard = standardise(unit)
            own_similarity[block] = torch.linalg.vecdot(standard, prototypes[own[:, 0]])
            rival_similarity[block] = torch.linalg.vecdot(standard, prototypes[best[:, 0]])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(score, folds.unique()))

    contested = rival_scores[:, 0].isfinite()
    rival = torch.where(contested, state.class_ids[rival_rows], -1)
    return CrossValidation(
        labels=labels,
        predicted=torch.where(rival_scores[:, 0] > own_score, rival, labels),
        scored=scored,
        rival=rival,
        own_score=own_score,
        rival_scores=rival_scores,
        tail_scores=tail_scores,
        own_similarity=own_similarity.clamp(-1, 1),
        rival_similarity=torch.where(contested, rival_similarity.clamp(-1, 1), -1),
    )
