"""Measures a head on test images. The worker does it for a new version, and the API after a rollback."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gmie_core.method import Calibration, Head
from gmie_core.method.diagnosis import suspicion
from gmie_core.method.held_out import HeldOut
from gmie_core.method.scenes import find_copies, find_scenes
from gmie_core.method.validation import hold_out
from gmie_service.registry.image_results import ImageResults

#: From image ids to their signatures [n, s].
Signatures = Callable[[Collection[int]], Tensor]


@dataclass(frozen=True)
class Holdout:
    held: HeldOut
    results: ImageResults
    #: A test image's id to that of the shot which it is a copy of.
    copies: dict[int, int]


def labels_of(images: Mapping[int, int]) -> Tensor:
    return torch.tensor(list(images.values()), dtype=torch.int64)


def measure_tests(
    head: Head, tests: Mapping[int, int], embeddings: Tensor, shots: Mapping[int, int], signatures: Signatures
) -> Holdout:
    """`tests`, whose `embeddings` are [n, d], and the head's `shots` map ascending image ids to class ids."""
    labels = labels_of(tests)
    held = hold_out(head, embeddings, labels)
    copies = _copies(tests, shots, signatures)
    counted = torch.tensor([image not in copies for image in tests], dtype=torch.bool)
    scenes = find_scenes(signatures(tests), labels)
    return Holdout(held, image_results(tests, held, head.calibration, scenes, counted), copies)


def image_results(
    image_ids: Collection[int], held: HeldOut, calibration: Calibration, scenes: Tensor, counted: Tensor
) -> ImageResults:
    """`scenes` [n] are rows."""
    images = np.fromiter(image_ids, np.int64)
    doubt, suggested = suspicion(held, calibration)
    return ImageResults(
        images=images,
        actual=held.labels.numpy(),
        predicted=held.predicted.numpy(),
        tolerance=calibration.tolerance(held.similarity).masked_fill(held.near_negative, -1).numpy(),
        scenes=images[scenes.numpy()],
        counted=counted.numpy(),
        suspicion=doubt.numpy(),
        suggested=suggested.numpy(),
    )


def _copies(tests: Mapping[int, int], shots: Mapping[int, int], signatures: Signatures) -> dict[int, int]:
    """A copy under another class cannot flatter a figure, so each class is searched alone."""
    tests_of, shots_of = _by_class(tests), _by_class(shots)
    signatures([shot for class_id in tests_of for shot in shots_of[class_id]])  # in one read
    copies: dict[int, int] = {}
    for class_id, images in tests_of.items():
        if originals := shots_of[class_id]:
            rows = find_copies(signatures(images), signatures(originals)).tolist()
            copies |= {image: originals[row] for image, row in zip(images, rows, strict=True) if row >= 0}
    return copies


def _by_class(images: Mapping[int, int]) -> defaultdict[int, list[int]]:
    grouped = defaultdict(list)
    for image, class_id in images.items():
        grouped[class_id].append(image)
    return grouped
