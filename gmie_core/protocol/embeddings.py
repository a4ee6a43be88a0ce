"""Embeddings of a data set, kept on disk by each image's content, the encoder and the view."""

import contextlib
import hashlib
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gmie_core.method import wants_crops
from gmie_core.protocol.datasets import Sample
from gmie_core.vision.cache import cache_dir, write_atomically
from gmie_core.vision.decoding import ImageError
from gmie_core.vision.embedding import Embedder, Encoder
from gmie_core.vision.views import CROPS, Region, view_key

SHARD = 512


def cropped_rows(session: Sequence[Sample]) -> list[int]:
    """The shots that the service would crop, in a session that teaches whole classes."""
    shots = Counter(sample.label for sample in session)
    return [row for row, sample in enumerate(session) if wants_crops(shots[sample.label], len(session))]


class Embeddings:
    """Embeds what the cache lacks of `samples`, and of the crops of those in `cropped`.

    An interrupted run loses one shard at most.
    """

    def __init__(
        self,
        embedder: Embedder,
        samples: Iterable[Sample],
        track: Callable[[Sequence], Iterable] = iter,
        cropped: Iterable[Sample] = (),
    ) -> None:
        self._embedder, self._track = embedder, track
        self._digests = {
            sample: hashlib.sha256(sample.read()).hexdigest() for sample in dict.fromkeys(samples)
        }
        self._whole = self._load(self._digests, None)
        self._cropped = dict.fromkeys(cropped)
        self._crops = [self._load(self._cropped, view) for view in CROPS]

    def of(self, samples: Sequence[Sample]) -> tuple[Tensor, Tensor]:
        """The embeddings [n, d] and labels [n] of samples that were given at the start."""
        return self._combined(self._whole, samples), torch.tensor([sample.label for sample in samples])

    def crops(self, session: Sequence[Sample]) -> dict[int, Tensor]:
        """The embedded crops [v, d] for those of the session's `cropped_rows` that were to be cropped."""
        if not (rows := [row for row in cropped_rows(session) if session[row] in self._cropped]):
            return {}
        views = [self._combined(view, [session[row] for row in rows]) for view in self._crops]
        return dict(zip(rows, torch.stack(views, 1), strict=True))

    def _combined(self, parts: list[dict[str, Tensor]], samples: Sequence[Sample]) -> Tensor:
        digests = [self._digests[sample] for sample in samples]
        return self._embedder.combine([torch.stack([part[digest] for digest in digests]) for part in parts])

    def _load(self, samples: Iterable[Sample], view: Region | None) -> list[dict[str, Tensor]]:
        """Each encoder's embeddings of that view, by digest."""
        encoders, wanted = self._embedder.encoders, {self._digests[sample]: sample for sample in samples}
        folders = [shard_folder(encoder, view) for encoder in encoders]
        parts = [read_shards(folder, wanted.keys()) for folder in folders]
        missing = defaultdict(list)
        for digest, sample in wanted.items():
            if lacking := tuple(at for at, part in enumerate(parts) if digest not in part):
                missing[lacking].append(sample)
        for lacking, group in missing.items():
            results = self._embedder.encode(
                (s.read() for s in group), [view], [encoders[at] for at in lacking]
            )
            shard: list[str] = []
            for sample in self._track(group):
                shard.append(self._digests[sample])
                try:
                    for at, vectors in zip(lacking, next(results), strict=True):
                        parts[at][shard[-1]] = vectors[0]
                except ImageError as error:
                    raise sample.unreadable(error) from error
                if len(shard) == SHARD or sample is group[-1]:
                    for at in lacking:
                        _write_shard(folders[at], {digest: parts[at][digest] for digest in shard})
                    shard = []
        return parts


def shard_folder(encoder: Encoder, view: Region | None) -> Path:
    return cache_dir() / "embeddings" / f"{view_key(encoder.fingerprint, view)}-{encoder.runtime}"


def read_shards(folder: Path, wanted: Set[str]) -> dict[str, Tensor]:
    """The shards that hold any wanted digest. A damaged one counts as absent."""
    vectors: dict[str, Tensor] = {}
    for path in sorted(folder.glob("*.safetensors")):
        with contextlib.suppress(SafetensorError), safe_open(path, "pt") as file:
            digests = file.metadata()["digests"].split()
            if not wanted.isdisjoint(digests):
                vectors.update(zip(digests, file.get_tensor("embeddings"), strict=True))
    return vectors


def _write_shard(folder: Path, vectors: dict[str, Tensor]) -> None:
    data = save({"embeddings": torch.stack(list(vectors.values()))}, {"digests": " ".join(vectors)})
    write_atomically(folder / f"{uuid.uuid4().hex}.safetensors", data)
