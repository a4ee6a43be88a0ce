"""Spares a benchmark from embedding the same pixels again for every seed."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from torch import Tensor

from gmie_core.vision.cache import cache_dir
from gmie_core.vision.decoding import decode_views
from gmie_core.vision.embedding import Embedder, Encoder
from gmie_core.vision.encoders.pixels import resize
from gmie_core.vision.views import CROPS, Region, view_key

VIEWS = (None, *CROPS)


def remember_embeddings(embedder: Embedder, paths: Sequence[Path]) -> None:
    """From now on each encoder answers from memory if it can, starting with what `gmie bench` has cached."""
    memories = {encoder: _remember(encoder) for encoder in embedder.encoders}
    cached = {(encoder, view): _cached(encoder, view) for encoder in embedder.encoders for view in VIEWS}
    for path in paths:
        data = path.read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        views = [view for view in VIEWS if any(digest in cached[encoder, view] for encoder in memories)]
        for view, picture in zip(
            views, decode_views(data, embedder.input_size, views) if views else [], strict=True
        ):
            keys = {size: _key(resize(picture, size)) for size in {each.input_size for each in memories}}
            for encoder, memory in memories.items():
                if digest in cached[encoder, view]:
                    memory[keys[encoder.input_size]] = cached[encoder, view][digest]


def _key(pixels: np.ndarray) -> bytes:
    return hashlib.sha256(pixels.tobytes()).digest()


def _remember(encoder: Encoder) -> dict[bytes, Tensor]:
    memory: dict[bytes, Tensor] = {}
    run = encoder.engine.run

    def run_once(pixels: np.ndarray, alone: bool) -> Tensor:
        if (key := _key(pixels)) not in memory:
            memory[key] = run(pixels, alone)
        return memory[key]

    encoder.engine.run = run_once
    return memory


def _cached(encoder: Encoder, view: Region | None) -> dict[str, Tensor]:
    """By the file's digest."""
    folder = cache_dir() / "embeddings" / f"{view_key(encoder.fingerprint, view)}-{encoder.runtime}"
    vectors: dict[str, Tensor] = {}
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            vectors.update(
                zip(file.metadata()["digests"].split(), file.get_tensor("embeddings"), strict=True)
            )
    return vectors
