"""Measures a version on today's test images, which after a rollback are not those that it was made with."""

from collections.abc import Collection
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from gmie_core.method import Head
from gmie_core.vision.decoding import ImageError
from gmie_core.vision.signature import SIGNATURE_KEY, SIZE, signature
from gmie_core.vision.views import view_key
from gmie_service import stored_embeddings
from gmie_service.accuracy.holdout import measure_tests
from gmie_service.errors import DamagedError
from gmie_service.inference.models import Model
from gmie_service.registry import Registry, images, versions
from gmie_service.registry.image_results import ImageResults
from gmie_service.registry.tables import Project

#: Images that the version's backbone and region have not seen are embedded while a request waits.
MAX_EMBEDDED = 100

#: For each loaded head, the test images that it last answered, and how.
_known: WeakKeyDictionary[Head, tuple[dict[int, int], ImageResults]] = WeakKeyDictionary()


def retest(registry: Registry, project: Project, model: Model) -> ImageResults:
    """On the test images of the classes that it answers with, but for any that it learned as shots."""
    with registry.database.read() as session:
        shots = versions.training_set(session, project.id, model.version).shots
        stored = sorted(images.with_role(session, project.id, "test").items())
    tests = {image: own for image, own in stored if own and own in model.names and image not in shots}
    known_tests, results = _known.get(model.head, (None, ImageResults.none()))
    if known_tests != tests:
        results = _measure(registry, model, tests, shots)
        _known[model.head] = tests, results
    return results


def _measure(registry: Registry, model: Model, tests: dict[int, int], shots: dict[int, int]) -> ImageResults:
    with registry.database.read() as session:
        embeddings = dict(
            zip(*stored_embeddings.load(session, model.embedder, model.region, tests), strict=True)
        )
        key = view_key(SIGNATURE_KEY, model.region)
        signatures = images.load_embeddings(session, key, [*tests, *shots] if tests else [])
        files = images.files(session, [image for image in tests if image not in embeddings][:MAX_EMBEDDED])
    for image, file in files.items():
        with suppress(DamagedError, ImageError):
            data = registry.blobs.get(file.blob_key, file.checksum)
            [parts] = model.embedder.encode([data], [model.region])
            embeddings[image] = model.embedder.combine(parts)[0]
            signatures[image] = signature(data, model.region).numpy()
    if not embeddings:
        return ImageResults.none()

    def signatures_of(image_ids: Collection[int]) -> Tensor:
        blank = np.zeros(SIZE, np.float32)
        return torch.from_numpy(np.array([signatures.get(image, blank) for image in image_ids]))

    tests = {image: own for image, own in tests.items() if image in embeddings}
    stacked = torch.stack([embeddings[image] for image in tests])
    return measure_tests(model.head, tests, stacked, shots, signatures_of).results
