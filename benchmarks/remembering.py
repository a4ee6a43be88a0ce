"""Spares a benchmark from embedding the same pixels again for every seed."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from gmie_core.protocol.embeddings import read_shards, shard_folder
from gmie_core.vision.decoding import decode_views
from gmie_core.vision.embedding import Embedder, Encoder
from gmie_core.vision.encoders.pixels import resize
from gmie_core.vision.views import CROPS

VIEWS = (None, *CROPS)


def remember_embeddings(embedder: Embedder, paths: Sequence[Path]) -> None:
    """From now on each encoder answers from memory if it can, starting with what `gmie bench` has cached."""
    memories = {encoder: _remember(encoder) for encoder in embedder.encoders}
    files = {hashlib.sha256(path.read_bytes()).hexdigest(): path for path in paths}
    cached = {
        (encoder, view): read_shards(shard_folder(encoder, view), files.keys())
        for encoder in embedder.encoders
        for view in VIEWS
    }
    for digest, path in files.items():
        data = path.read_bytes()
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
