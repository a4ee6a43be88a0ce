"""The cached embeddings of stored images, as a backbone gives them."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import torch
from sqlalchemy.orm import Session
from torch import Tensor

from gmie_core.vision.embedding import Embedder
from gmie_core.vision.views import Region, view_key
from gmie_service.registry import images
from gmie_service.registry.database import in_chunks


def keys(embedder: Embedder, view: Region | None) -> list[str]:
    """What each encoder's embedding of a view is cached under."""
    return [view_key(encoder.fingerprint, view) for encoder in embedder.encoders]


def load(
    session: Session, embedder: Embedder, region: Region | None, image_ids: Collection[int]
) -> tuple[list[int], Tensor]:
    """The images that are cached for every encoder, in the order given, and their embeddings [n, d]."""
    parts = [images.load_embeddings(session, key, image_ids) for key in keys(embedder, region)]
    found = [image for image in image_ids if all(image in part for part in parts)]
    return found, combine(embedder, parts, found)


def combine(
    embedder: Embedder, parts: Sequence[Mapping[int, np.ndarray]], image_ids: Sequence[int]
) -> Tensor:
    """[n, d] from each encoder's embeddings by image."""
    combined = torch.empty(len(image_ids), embedder.dimension)
    for rows, chunk in zip(combined.split(1000), in_chunks(image_ids, 1000), strict=False):
        rows.copy_(embedder.combine([torch.from_numpy(np.array([part[i] for i in chunk])) for part in parts]))
    return combined
