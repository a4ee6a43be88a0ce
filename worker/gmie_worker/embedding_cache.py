"""The embeddings that a job needs: read from the cache, or computed once and added to it."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gmie_core.vision.decoding import ImageError
from gmie_core.vision.embedding import Embedder, Encoder
from gmie_core.vision.signature import SIGNATURE_KEY, SIZE, signature
from gmie_core.vision.views import CROPS, Region, view_key
from gmie_service import stored_embeddings
from gmie_service.errors import DamagedError, InvalidError
from gmie_service.registry.database import in_chunks
from gmie_service.registry.names import quoted
from gmie_service.registry.plans import StoredFile
from gmie_worker.heartbeat import Heartbeat
from gmie_worker.job_images import JobImages

#: Views between two commits. It is the most that a crash makes the next attempt embed again, and the most
#: that another project's job waits for.
CHUNK = 32
#: The share of a job's progress bar that embedding fills.
PROGRESS = 0.9


class Chunk(NamedTuple):
    image_ids: Sequence[int]
    views: Sequence[Region | None]
    encoders: Sequence[Encoder]


class UnreadableImagesError(InvalidError):
    def __init__(self, causes: Mapping[int, str], files: Mapping[int, StoredFile]) -> None:
        #: Image id to file name, and to why it cannot be read.
        self.filenames, self.causes = {image: files[image].filename for image in causes}, causes
        names, them = quoted(list(self.filenames.values()), 20), "it" if len(causes) == 1 else "them"
        super().__init__(
            f"{names} cannot be used: {next(iter(causes.values()))}. Delete {them}, and send {them} again.",
            code="unreadable_image",
        )


class EmbeddingCache:
    """On one backbone and region. Each encoder's embedding of each view is cached by itself."""

    def __init__(
        self,
        images: JobImages,
        heartbeat: Heartbeat,
        embedder: Embedder,
        region: Region | None,
        cropped: Collection[int],
    ) -> None:
        """`cropped` are the shots that have crops."""
        self.embedder, self.region = embedder, region
        self.files = images.files
        self._images, self._heartbeat, self._cropped = images, heartbeat, cropped
        self._crops = [crop.within(region) for crop in CROPS]

    def on(self, embedder: Embedder, region: Region | None, cropped: Collection[int]) -> "EmbeddingCache":
        """The same images, seen in another way."""
        return EmbeddingCache(self._images, self._heartbeat, embedder, region, cropped)

    def prepare(self, image_ids: Collection[int]) -> None:
        """Embed what is missing, crops too, with progress. The job may be handed back between two chunks."""
        cropped = {image for image in image_ids if image in self._cropped}
        chunks = self._missing(set(image_ids) - cropped, [self.region])
        chunks += self._missing(cropped, [self.region, *self._crops])
        unreadable: dict[int, str] = {}
        total, done = sum(len(images) * len(views) for images, views, _ in chunks), 0
        for images, views, encoders in chunks:
            unreadable |= self._embed(images, views, encoders)
            done += len(images) * len(views)
            self._heartbeat.advance(PROGRESS * done / total)
            if CHUNK <= done < total:
                self._heartbeat.checkpoint(resumable=self._images.saves_all and not unreadable)
        self._refuse(unreadable)

    def stack(self, image_ids: Collection[int]) -> Tensor:
        """[n, d], in the order given."""
        return self._view(list(image_ids), self.region)

    def crops(self, image_ids: Collection[int]) -> dict[int, Tensor]:
        """For the shots that have crops: the position in `image_ids` to [crops, d]."""
        rows = {row: image for row, image in enumerate(image_ids) if image in self._cropped}
        stacked = torch.stack([self._view(list(rows.values()), crop) for crop in self._crops], 1)
        return dict(zip(rows, stacked, strict=True))

    def signatures(self, image_ids: Collection[int]) -> Tensor:
        """[n, s], in the order given, and zero for an image that cannot be read."""
        key = view_key(SIGNATURE_KEY, self.region)
        known = self._images.load(key, image_ids)
        for chunk in in_chunks(
            [image for image in dict.fromkeys(image_ids) if image not in known], 8 * CHUNK
        ):
            files, fresh = self.files(chunk), {}
            for image in chunk:
                with suppress(DamagedError, ImageError):
                    fresh[image] = signature(self._images.read(files[image]), self.region).numpy()
                self._heartbeat.advance(0)
            self._images.save({key: fresh})
        blank = np.zeros(SIZE, np.float32)
        return torch.from_numpy(np.array([known.get(image, blank) for image in image_ids]).reshape(-1, SIZE))

    def _view(self, image_ids: Sequence[int], view: Region | None) -> Tensor:
        parts = [self._images.load(key, image_ids) for key in stored_embeddings.keys(self.embedder, view)]
        absent = [image for image in image_ids if not all(image in part for part in parts)]
        unreadable: dict[int, str] = {}
        for chunk in self._missing(absent, [view]):
            unreadable |= self._embed(*chunk)
        self._refuse(unreadable)
        return stored_embeddings.combine(self.embedder, parts, image_ids)

    def _missing(self, image_ids: Collection[int], views: Sequence[Region | None]) -> list[Chunk]:
        """The work to do, in chunks of images that lack the same."""
        lacking: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
        for v, view in enumerate(views):
            for e, key in enumerate(stored_embeddings.keys(self.embedder, view)):
                for image in self._images.uncached(key, image_ids):
                    lacking[image].add((v, e))
        alike = defaultdict(list)
        for image, pairs in sorted(lacking.items()):
            alike[frozenset(v for v, _ in pairs), frozenset(e for _, e in pairs)].append(image)
        return [
            Chunk(chunk, [views[v] for v in sorted(vs)], [self.embedder.encoders[e] for e in sorted(es)])
            for (vs, es), images in alike.items()
            for chunk in in_chunks(images, CHUNK // len(vs))
        ]

    def _embed(
        self, image_ids: Sequence[int], views: Sequence[Region | None], encoders: Sequence[Encoder]
    ) -> dict[int, str]:
        """Embed and save. Returns the images that cannot be read, with the cause."""
        files, unreadable = self.files(image_ids), {}
        fresh: defaultdict[str, dict[int, np.ndarray]] = defaultdict(dict)
        untried, under_way = deque(image_ids), deque[int]()

        def read() -> Iterator[bytes]:
            while untried:
                image = untried.popleft()
                try:
                    data = self._images.read(files[image])
                except DamagedError as error:
                    unreadable[image] = str(error)
                else:
                    under_way.append(image)
                    yield data

        while untried:
            try:
                for parts in self.embedder.encode(read(), views, encoders):
                    image = under_way.popleft()
                    for encoder, part in zip(encoders, parts, strict=True):
                        for view, embedding in zip(views, part.numpy(), strict=True):
                            fresh[view_key(encoder.fingerprint, view)][image] = embedding
                    self._heartbeat.advance(0)
            except ImageError as error:
                unreadable[under_way.popleft()] = str(error)
                untried += under_way  # they were read ahead
                under_way.clear()
        self._images.save(fresh)
        return unreadable

    def _refuse(self, unreadable: Mapping[int, str]) -> None:
        if unreadable:
            raise UnreadableImagesError(unreadable, self.files(unreadable))
