"""Scoring images that a head has not learned: test images, and shots by cross-validation."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from gmie_core.method.head import BLOCK, Head
from gmie_core.method.held_out import CrossValidation, HeldOut
from gmie_core.method.scenes import rows_by_class
from gmie_core.method.shots import checked_examples
from gmie_core.method.state import State

FOLDS = 5


@torch.no_grad()
def hold_out(head: Head, embeddings: Tensor, labels: Tensor) -> HeldOut:
    """How embeddings [n, d] of the classes `labels` [n] fare with this head."""
    blocks = zip(embeddings.split(BLOCK), labels.split(BLOCK), strict=True)
    return HeldOut.joined(
        [HeldOut.of(own, head.class_ids, head.look_labels, head.evidence(block)) for block, own in blocks]
    )


def choose_folds(labels: Tensor, scenes: Tensor) -> Tensor:
    """A fold [n] for each shot, the same within a scene. A class of one scene is split shot by shot."""
    folds = torch.zeros_like(labels)
    for rows in rows_by_class(labels):
        ranks = scenes[rows].unique(return_inverse=True)[1]
        folds[rows] = (ranks if ranks.any() else torch.arange(len(rows))) % FOLDS
    return folds


@torch.inference_mode(False)
def cross_validate(
    state: State,
    embeddings: Tensor,
    labels: Tensor,
    folds: Tensor | None = None,
    *,
    scenes: Tensor | None = None,
    crops: Mapping[int, Tensor] | None = None,
    negatives: Tensor | None = None,
    exclude: Collection[int] = (),
    threads: int = 1,
) -> CrossValidation:
    """Score embeddings [n, d] that `state` has learned, each by a head refitted without its fold [n].

    `scenes` [n] come from `find_scenes`, and choose the folds if none are given; by default each shot is a
    scene. `crops` are those that the rows were learned with. `negatives` and `exclude` are as for `Head`.
    `threads` folds are fitted at a time, which does not change the result.
    """
    embeddings, labels = checked_examples(embeddings, labels, state.dimension)
    rows = state.statistics.rows(labels)
    if (rows < 0).any() or (rows.bincount(minlength=len(state.counts)) > state.counts).any():
        raise ValueError("Cross-validation takes only images that the state has learned.")
    scenes = torch.arange(len(labels)) if scenes is None else scenes
    folds = choose_folds(labels, scenes) if folds is None else folds
    members = [(folds == fold).nonzero()[:, 0] for fold in folds.unique()]
    scored = torch.zeros(len(labels), dtype=torch.bool)
    for held in members:  # a class that lies wholly in the fold stays in, to compete
        scored[held] = rows[held].bincount()[rows[held]] < state.counts[rows[held]]

    def score(held: Tensor) -> HeldOut:
        out = held[scored[held]]
        own_crops = {at: crops[row] for at, row in enumerate(out.tolist()) if crops and row in crops}
        rest = state.without(embeddings[out], labels[out], own_crops) if len(out) else state
        head = Head(rest, negatives=negatives, exclude=exclude, once=True)
        return hold_out(head, embeddings[held], labels[held])

    with ThreadPoolExecutor(threads) as pool:
        results = HeldOut.joined(list(pool.map(score, members)))[torch.cat(members).argsort()]
    scored &= results.scored
    _, scene_rows, sizes = scenes.unique(return_inverse=True, return_counts=True)
    _, part_rows, part_sizes = torch.stack([scenes, folds]).unique(
        dim=1, return_inverse=True, return_counts=True
    )
    whole = sizes[scene_rows] == part_sizes[part_rows]
    return CrossValidation(**vars(results) | {"scored": scored}, scenes=scenes, estimated=scored & whole)
