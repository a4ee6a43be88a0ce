"""Runs a version as predict would: on test images, and on its shots by cross-validation."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from gmie_core.method import Calibration, CrossValidation, Head, State, cross_validate
from gmie_core.method.held_out import HeldOut
from gmie_core.method.scenes import find_scenes
from gmie_core.method.validation import choose_folds, hold_out
from gmie_service.accuracy.holdout import image_results, labels_of
from gmie_service.accuracy.sampling import sample_runs
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.serving import Serving
from gmie_service.served import build_head
from gmie_worker.embedding_cache import EmbeddingCache
from gmie_worker.selection import Selection

MAX_VALIDATED = 5000
#: When the shots are sampled, this many new ones are checked for outliers besides, but not counted.
MAX_CHECKED = 200


@dataclass(frozen=True)
class Sample:
    """The shots that cross-validation runs on. The tensors are [n], in their order."""

    #: Image id to class id, oldest first.
    shots: dict[int, int]
    #: Rows, as `find_scenes` gives them.
    scenes: Tensor
    folds: Tensor
    #: Those that count toward accuracy: a sample that does not favour the new classes.
    counted: Tensor

    @classmethod
    def choose(cls, selection: Selection, embeddings: EmbeddingCache) -> "Sample":
        shots, counted = choose_shots(selection)
        labels = labels_of(shots)
        scenes = find_scenes(embeddings.signatures(shots), labels)
        return cls(shots, scenes, choose_folds(labels, scenes), torch.tensor([i in counted for i in shots]))

    def part(self, shots: Mapping[int, int]) -> "Sample":
        """Some of these images, in the same order and folds, under other class ids."""
        rows = torch.tensor([image in shots for image in self.shots])
        _, scenes = self.scenes[rows].unique(return_inverse=True)
        return Sample(dict(shots), scenes, self.folds[rows], self.counted[rows])


def choose_shots(selection: Selection) -> tuple[dict[int, int], set[int]]:
    """The shots to cross-validate, and those of them that count."""
    shots = selection.training_set.shots
    if len(shots) <= MAX_VALIDATED:
        return shots, set(shots)
    counted = set(sample_runs(shots, MAX_VALIDATED - MAX_CHECKED))
    chosen = sorted(counted.union(list(selection.new_shots)[:MAX_CHECKED]))
    return {image: shots[image] for image in chosen}, counted


@dataclass(frozen=True)
class Candidate:
    """A version, with the embeddings of its own backbone and region."""

    state: State
    serving: Serving
    embeddings: EmbeddingCache

    @cached_property
    def head(self) -> Head:
        return build_head(self.state, self.serving, self.embeddings.stack(self.serving.negatives), once=True)

    def validate(self, sample: Sample, threads: int) -> CrossValidation:
        return cross_validate(
            self.state,
            self.embeddings.stack(sample.shots),
            labels_of(sample.shots),
            sample.folds,
            scenes=sample.scenes,
            crops=self.embeddings.crops(sample.shots),
            negatives=self.embeddings.stack(self.serving.negatives),
            exclude=self.serving.deleted,
            threads=threads,
        )


def answer(images: Mapping[int, int], candidates: Sequence[Candidate], threads: int) -> list[HeldOut]:
    """How the images fare with each version. Only the arithmetic runs side by side."""
    heads, embeddings = (
        [each.head for each in candidates],
        [each.embeddings.stack(images) for each in candidates],
    )
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(partial(hold_out, labels=labels_of(images)), heads, embeddings))


def estimate(sample: Sample, validation: CrossValidation, calibration: Calibration) -> ImageResults:
    counted = validation.estimated & sample.counted
    return image_results(sample.shots, validation, calibration, sample.scenes, counted)
