"""A job's way to its images' files and cached embeddings, whether they have rows or came with a dry run."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from gmie_service.registry import Registry, images, jobs
from gmie_service.registry.array_codec import pack, unpack
from gmie_service.registry.blobs import checksum
from gmie_service.registry.ids import new_token
from gmie_service.registry.jobs import Claim
from gmie_service.registry.plans import StoredFile
from gmie_worker.job_inputs import JobInputs

#: Embeddings by `view_key` and image.
Embeddings = Mapping[str, Mapping[int, np.ndarray]]


class JobImages:
    """The embeddings of images without rows are kept beside their files, and go with them."""

    def __init__(self, registry: Registry, claim: Claim, inputs: JobInputs) -> None:
        self._registry, self._claim, self._unsaved = registry, claim, inputs.unsaved
        #: False when images have neither rows nor a folder, so that another attempt embeds them again.
        self.saves_all = self._unsaved.folder is not None or not self._unsaved.images
        self._known: defaultdict[str, dict[int, np.ndarray]] = defaultdict(dict)
        for blob in (inputs.job.details or {}).get("embedded", []):
            for name, embedding in unpack(registry.blobs.get(*blob)).items():
                image, key = name.split(" ", 1)
                self._known[key][int(image)] = embedding

    def files(self, image_ids: Collection[int]) -> dict[int, StoredFile]:
        with self._registry.database.read() as session:
            found = images.files(session, image_ids)
        found |= {
            image: self._unsaved.images[image][1] for image in image_ids if image in self._unsaved.images
        }
        if not found.keys() >= set(image_ids):
            raise jobs.ClaimLostError  # only the deletion of the project removes images under a running job
        return found

    def read(self, file: StoredFile) -> bytes:
        return self._registry.blobs.get(file.blob_key, file.checksum)

    def uncached(self, key: str, image_ids: Collection[int]) -> set[int]:
        wanted = {image for image in image_ids if image not in self._known[key]}
        if not wanted:
            return wanted
        with self._registry.database.read() as session:
            return wanted - images.cached(session, key, wanted)

    def load(self, key: str, image_ids: Collection[int]) -> Mapping[int, np.ndarray]:
        """All that is known under `key`, with these images if they are cached. It grows with each `save`."""
        known = self._known[key]
        if wanted := [image for image in image_ids if image not in known]:
            with self._registry.database.read() as session:
                known |= images.load_embeddings(session, key, wanted)
        return known

    def save(self, fresh: Embeddings) -> None:
        rowless = self._unsaved.images
        blob = self._put_beside_files(fresh)
        with self._registry.database.write() as session:
            job = jobs.hold(session, self._claim)
            for key, embeddings in fresh.items():
                new = embeddings.keys() - images.cached(session, key, embeddings)
                images.save_embeddings(
                    session, key, {each: embeddings[each] for each in new if each not in rowless}
                )
            if blob:
                details = job.details or {}
                job.details = details | {"embedded": [*details.get("embedded", []), blob]}
        for key, embeddings in fresh.items():
            self._known[key] |= embeddings

    def _put_beside_files(self, fresh: Embeddings) -> tuple[str, str] | None:
        """The blob's key and checksum, if there is anything to put."""
        arrays = {
            f"{image} {key}": embedding
            for key, embeddings in fresh.items()
            for image, embedding in embeddings.items()
            if image in self._unsaved.images
        }
        if not arrays or self._unsaved.folder is None:
            return None
        key, data = f"{self._unsaved.folder}/{new_token()}", pack(**arrays)
        self._registry.blobs.put(key, data)
        return key, checksum(data)
