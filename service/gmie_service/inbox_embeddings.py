"""The embeddings of inbox items. Like those of taught images, they are stored for each encoder and region."""

from collections.abc import Sequence

import numpy as np
import torch
from sqlalchemy.orm import Session
from torch import Tensor

from gmie_core.vision.embedding import Embedder
from gmie_core.vision.views import Region
from gmie_service.registry import inbox
from gmie_service.stored_embeddings import keys


def split(embedder: Embedder, region: Region | None, embedding: Tensor) -> inbox.Vectors:
    """An embedding [d] as it is stored."""
    return {
        key: part.numpy() for key, part in zip(keys(embedder, region), embedder.split(embedding), strict=True)
    }


def load(
    session: Session, embedder: Embedder, region: Region | None, item_ids: Sequence[str]
) -> tuple[list[str], Tensor]:
    """The items that have been embedded so, in the order given, and their embeddings [n, d]."""
    stored, wanted = inbox.load_embeddings(session, item_ids), keys(embedder, region)
    found = [item for item in item_ids if stored.get(item, {}).keys() >= set(wanted)]
    if not found:
        return [], torch.empty(0, embedder.dimension)
    parts = [torch.from_numpy(np.array([stored[item][key] for item in found])) for key in wanted]
    return found, embedder.combine(parts)
