"""Embeddings of a data set, kept on disk by each image's content and the backbone's fingerprint."""

import contextlib
import hashlib
import uuid
from collections.abc import Callable, Iterable, Sequence

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gmie_core.protocol.datasets import Sample
from gmie_core.vision.cache import cache_dir, write_atomically
from gmie_core.vision.decoding import ImageError
from gmie_core.vision.embedding import Embedder

SHARD = 512


class Embeddings:
    """Embeds what the cache lacks. An interrupted run loses one shard at most."""

    def __init__(
        self, embedder: Embedder, samples: Iterable[Sample], track: Callable[[Sequence], Iterable] = iter
    ) -> None:
        self._digests = {
            sample: hashlib.sha256(sample.read()).hexdigest() for sample in dict.fromkeys(samples)
        }
        self._vectors: dict[str, Tensor] = {}
        folder = cache_dir() / "embeddings" / f"{embedder.fingerprint}-{embedder.runtime}"
        wanted = {digest: sample for sample, digest in self._digests.items()}
        for path in sorted(folder.glob("*.safetensors")):
            with contextlib.suppress(SafetensorError), safe_open(path, "pt") as file:
                digests = file.metadata()["digests"].split()
                if wanted.keys() & digests:
                    self._vectors.update(zip(digests, file.get_tensor("embeddings"), strict=True))

        missing = [sample for digest, sample in wanted.items() if digest not in self._vectors]
        vectors = embedder.embed_encoded(sample.read() for sample in missing)
        shard: dict[str, Tensor] = {}
        for sample in track(missing):
            try:
                shard[self._digests[sample]] = next(vectors)
            except ImageError as error:
                raise sample.unreadable(error) from error
            if len(shard) == SHARD or sample is missing[-1]:
                data = save({"embeddings": torch.stack(list(shard.values()))}, {"digests": " ".join(shard)})
                write_atomically(folder / f"{uuid.uuid4().hex}.safetensors", data)
                self._vectors |= shard
                shard = {}

    def of(self, samples: Sequence[Sample]) -> tuple[Tensor, Tensor]:
        """The embeddings [n, d] and labels [n] of samples that were given at the start."""
        vectors = torch.stack([self._vectors[self._digests[sample]] for sample in samples])
        return vectors, torch.tensor([sample.label for sample in samples])
