"""Measures a new version, and its parent on the same images: on test images, and by cross-validation."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import torch

from gmie_core.method import CrossValidation, Head, State, cross_validate
from gmie_service.registry.image_results import ImageResults
from gmie_worker.embedding_cache import EmbeddingCache
from gmie_worker.metrics import Comparison
from gmie_worker.selection import Selection

FOLDS = 5
MAX_VALIDATED = 5000
#: When the shots are sampled, this many new ones are checked for outliers besides, but not scored.
MAX_CHECKED = 200


@dataclass(frozen=True)
class Result:
    kind: str
    outcomes: ImageResults
    comparison: Comparison

    @classmethod
    def none(cls, kind: str) -> "Result":
        return cls(kind, ImageResults.none(), Comparison(ImageResults.none(), ImageResults.none()))


@dataclass(frozen=True)
class Sample:
    """The shots that cross-validation runs on."""

    #: Image id to fold.
    folds: dict[int, int]
    #: Those that count toward accuracy: a sample that does not favour the new classes.
    scored: np.ndarray


def choose_sample(selection: Selection) -> Sample:
    """Folds go by rank within the class, and the sample by hashed id: both last as a project grows."""
    seen: Counter[int] = Counter()
    folds = {}
    for image, class_id in selection.ledger.shots.items():
        folds[image] = seen[class_id] % FOLDS
        seen[class_id] += 1
    ids = np.fromiter(folds, np.int64)
    if len(ids) <= MAX_VALIDATED:
        return Sample(folds, ids)
    checked = list(selection.new_shots)[:MAX_CHECKED]
    hashed = ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    scored = ids[hashed.argsort()[: MAX_VALIDATED - len(checked)]]
    return Sample({image: folds[image] for image in sorted({*checked, *scored.tolist()})}, scored)


def validate(
    state: State, shots: Mapping[int, int], folds: Mapping[int, int], vectors: EmbeddingCache, threads: int
) -> CrossValidation:
    labels = torch.from_numpy(_labels(shots, folds))
    return cross_validate(
        state, vectors.stack(folds), labels, torch.tensor(list(folds.values())), threads=threads
    )


def estimate(
    selection: Selection, sample: Sample, validation: CrossValidation, before: ImageResults
) -> Result:
    """`before` is how the parent's cross-validation came out."""
    if len(selection.ledger.class_ids) < 2:
        return Result.none("cross_validation")
    images = np.fromiter(sample.folds, np.int64)
    outcomes = ImageResults(images, validation.labels.numpy(), validation.predicted.numpy())
    after = outcomes[validation.scored.numpy() & np.isin(images, sample.scored)]
    return Result("cross_validation", after, Comparison.of(before, after))


def hold_out(
    selection: Selection,
    state: State,
    parent: State | None,
    deleted: Collection[int],
    vectors: EmbeddingCache,
) -> Result:
    """`deleted` are the classes that the parent no longer answers with."""
    tests = selection.tests

    def outcomes(images: Collection[int], head: Head) -> ImageResults:
        predicted = head.classify(vectors.stack(images)).numpy()
        return ImageResults(np.fromiter(images, np.int64), _labels(tests, images), predicted)

    if len(selection.ledger.class_ids) < 2 or not tests:
        return Result.none("holdout")
    after, before = outcomes(tests, Head(state)), ImageResults.none()
    learned = selection.parent
    unseen = [
        image for image, label in tests.items() if label in learned.class_ids and image not in learned.shots
    ]
    if parent is not None and len(learned.class_ids.difference(deleted)) > 1 and unseen:
        before = outcomes(unseen, Head(parent, exclude=deleted))
    return Result("holdout", after, Comparison.of(before, after))


def _labels(classes: Mapping[int, int], images: Collection[int]) -> np.ndarray:
    return np.fromiter((classes[image] for image in images), np.int64, len(images))
