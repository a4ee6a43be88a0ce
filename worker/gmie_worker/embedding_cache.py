"""The embeddings that a job needs: read from the cache, or computed once and added to it."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from gmie_core.vision.decoding import ImageError
from gmie_core.vision.embedding import Embedder
from gmie_service.errors import DamagedError, InvalidError
from gmie_service.registry import images, jobs
from gmie_service.registry.database import in_chunks
from gmie_service.registry.ids import public_id
from gmie_service.registry.jobs import Claim
from gmie_service.registry.plans import StoredFile
from gmie_worker.context import Context
from gmie_worker.heartbeat import Heartbeat, StoppingError

#: Images between two commits, which is also the most that a crash makes the next attempt embed again.
CHUNK = 64
#: The share of a job's progress bar that embedding fills.
PROGRESS = 0.9


class EmbeddingCache:
    def __init__(
        self,
        context: Context,
        claim: Claim,
        heartbeat: Heartbeat,
        embedder: Embedder,
        trial: Mapping[int, StoredFile],
    ) -> None:
        """`trial` holds the images of a dry run, whose embeddings are not cached."""
        self._context, self._claim, self._heartbeat, self._embedder = context, claim, heartbeat, embedder
        self._trial = trial
        self._known: dict[int, np.ndarray] = {}

    def stack(self, image_ids: Collection[int]) -> Tensor:
        """[n, d], in the order given."""
        self.require(image_ids)
        if not image_ids:
            return torch.empty(0, self._embedder.dimension)
        return torch.from_numpy(np.array([self._known[image] for image in image_ids]))

    def files(self, image_ids: Collection[int]) -> dict[int, StoredFile]:
        with self._context.registry.database.read() as session:
            return images.files(session, image_ids) | dict(self._trial)

    def require(self, image_ids: Collection[int]) -> None:
        wanted = [image for image in image_ids if image not in self._known]
        if not wanted:
            return
        with self._context.registry.database.read() as session:
            self._known |= images.load_embeddings(session, self._embedder.fingerprint, wanted)
        missing = [image for image in dict.fromkeys(wanted) if image not in self._known]
        done = 0
        for chunk in in_chunks(missing, CHUNK):
            if done and self._context.stopping.is_set():
                raise StoppingError
            for image, vector in zip(chunk, self._embed(chunk), strict=True):
                self._known[image] = vector.numpy()
                done += 1
                self._heartbeat.advance(PROGRESS * done / len(missing))
            with self._context.registry.database.write() as session:
                jobs.hold(session, self._claim)
                fresh = {image: self._known[image] for image in chunk if image not in self._trial}
                images.save_embeddings(session, self._embedder.fingerprint, fresh)

    def _embed(self, image_ids: Sequence[int]) -> Iterator[Tensor]:
        files = self.files(image_ids)
        if not files.keys() >= set(image_ids):
            raise jobs.ClaimLostError  # only the deletion of the project removes images under a running job

        def unusable(image: int, cause: Exception) -> InvalidError:
            return InvalidError(
                f"The image '{files[image].filename}' ({public_id(image)}) cannot be used: {cause}. "
                "Delete it, and send it again."
            )

        def read(image: int) -> bytes:
            try:
                return self._context.registry.blobs.get(files[image].blob_key, files[image].checksum)
            except DamagedError as error:
                raise unusable(image, error) from error

        vectors = self._embedder.embed_encoded(map(read, image_ids))
        for image in image_ids:
            try:
                yield next(vectors)
            except ImageError as error:
                raise unusable(image, error) from error
