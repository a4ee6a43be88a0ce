"""The reasons for an answer: the nearest taught photos, and a heat map."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gmie_core.vision.decoding import decode_image
from gmie_service import stored_embeddings
from gmie_service.inference.answers import answer
from gmie_service.inference.models import Model
from gmie_service.inference.queue import Embedded
from gmie_service.registry import images, versions
from gmie_service.registry.database import Database

NEAREST_PHOTOS = 5
#: Photos are looked for among the shots of this many leading classes.
NEAREST_CLASSES = 5


@dataclass(frozen=True)
class Neighbour:
    image_id: int
    class_id: int
    label: str
    filename: str
    similarity: float


@dataclass(frozen=True)
class Explanation:
    nearest: list[Neighbour]
    heat_map: list[list[float]]


def explain(database: Database, model: Model, view: Embedded) -> Explanation:
    return Explanation(_nearest_photos(database, model, view.embedding), _heat_map(model, view))


@torch.inference_mode()
def _nearest_photos(database: Database, model: Model, embedding: Tensor) -> list[Neighbour]:
    """By the measure of the answer's own `similarity`, so that the two can be compared."""
    leading = [candidate.class_id for candidate in answer(model, embedding, NEAREST_CLASSES).top]
    with database.read() as session:
        taught = versions.training_set(session, model.project_id, model.version)
        stored = images.with_role(session, model.project_id, "shot", leading)
        learned = [image for image, class_id in stored.items() if taught.learned(image, class_id, "shot")]
        image_ids, shots = stored_embeddings.load(session, model.embedder, model.region, learned)
        if not image_ids:
            return []
        best = model.head.similarities(embedding, shots).topk(min(NEAREST_PHOTOS, len(shots)))
        nearest = [image_ids[row] for row in best.indices.tolist()]
        files = images.files(session, nearest)
    return [
        Neighbour(
            image, taught.shots[image], model.names[taught.shots[image]], files[image].filename, similarity
        )
        for image, similarity in zip(nearest, best.values.tolist(), strict=True)
    ]


def _heat_map(model: Model, view: Embedded) -> list[list[float]]:
    from gmie_core.vision.tools.explanation import heat_map

    column = model.head.scores(view.embedding[None]).argmax()
    image = decode_image(view.data, model.embedder.input_size, view.region)
    grid = heat_map(model.embedder, image, lambda traced: model.head.scores(traced.cpu())[0, column])
    return grid.double().round(decimals=3).tolist()
