"""From an embedding to an answer, and to the reasons for it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gmie_core.vision.decoding import decode_image
from gmie_service.inference.models import Model
from gmie_service.registry import images, versions
from gmie_service.registry.database import Database

NEAREST_PHOTOS = 5
#: Photos are looked for among the shots of this many leading classes.
NEAREST_CLASSES = 5


@dataclass(frozen=True)
class Answer:
    unknown: bool
    similarity: float
    #: Class id and probability, best first.
    top: list[tuple[int, float]]


@dataclass(frozen=True)
class Neighbour:
    image_id: int
    class_id: int
    label: str
    filename: str
    similarity: float


@torch.inference_mode()
def answer(model: Model, embedding: Tensor, top_k: int) -> Answer:
    """One image at a time, so that not even the rounding depends on what else was sent."""
    probabilities, similarity, unknown = model.head(embedding[None])
    best = probabilities[0].topk(min(top_k, len(model.class_ids)))
    top = [
        (model.class_ids[column], value)
        for column, value in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
    return Answer(bool(unknown), float(similarity), top)


@torch.inference_mode()
def nearest_photos(database: Database, model: Model, embedding: Tensor) -> list[Neighbour]:
    leading = [class_id for class_id, _ in answer(model, embedding, NEAREST_CLASSES).top]
    with database.read() as session:
        ledger = versions.ledger(session, model.project_id, model.version)
        stored = images.with_role(session, model.project_id, "shot", leading)
        learned = [image for image, class_id in stored.items() if ledger.learned(image, class_id, "shot")]
        vectors = images.load_embeddings(session, model.embedder.fingerprint, learned)
        if not vectors:
            return []
        shots = model.head.project(torch.from_numpy(np.array(list(vectors.values()))))
        best = (shots @ model.head.project(embedding[None])[0]).topk(min(NEAREST_PHOTOS, len(shots)))
        image_ids = np.fromiter(vectors, np.int64)[best.indices.numpy()].tolist()
        files = images.files(session, image_ids)
    return [
        Neighbour(
            image, ledger.shots[image], model.names[ledger.shots[image]], files[image].filename, similarity
        )
        for image, similarity in zip(image_ids, best.values.tolist(), strict=True)
    ]


def heat_map_of(model: Model, data: bytes, embedding: Tensor) -> list[list[float]]:
    from gmie_core.vision.explanation import heat_map

    column = model.head.scores(embedding[None]).argmax()
    image = decode_image(data, model.embedder.input_size)
    grid = heat_map(model.embedder, image, lambda traced: model.head.scores(traced.cpu())[0, column])
    return grid.double().round(decimals=3).tolist()
