"""A version's weights in the blob store: a whole state, or its difference from an earlier whole one.

A whole state is megabytes, and a correction changes little of it.
"""

from functools import lru_cache
from statistics import fmean

from gmie_core.method import State
from gmie_service.errors import DamagedError
from gmie_service.registry import Registry, versions
from gmie_service.registry.blobs import checksum, new_weights_key
from gmie_service.registry.registration import Weights
from gmie_service.registry.tables import Version

#: Versions in a row share their base.
_parse_whole = lru_cache(maxsize=2)(State.from_bytes)


def load_state(registry: Registry, version: Version) -> State:
    """Of a version that has classes, and is not pruned."""
    try:
        data = registry.blobs.get(str(version.blob_key), str(version.checksum))
        if (base := version.weights_base) is None:
            return _parse_whole(data)
        return State.from_bytes(data, base=_parse_whole(registry.blobs.get(base.blob_key, base.checksum)))
    except DamagedError as error:
        raise DamagedError(
            f"Version {version.number} cannot be used: {error}. Activate another version, or "
            "restore any class, which learns the stored images afresh."
        ) from error


class WeightsWriter:
    """Packs states that each add to the one before."""

    def __init__(self, project_id: str) -> None:
        self._project_id = project_id
        self._base: Weights | None = None
        #: Of the base and of the differences from it.
        self._sizes: list[int] = []

    @classmethod
    def after(cls, registry: Registry, version: Version) -> "WeightsWriter":
        """For a state that adds to that of `version`, whose weights can be read."""
        writer, whole = cls(version.project_id), version.weights_base or version
        key, digest = str(whole.blob_key), str(whole.checksum)
        writer._base = Weights(key, digest, registry.blobs.get(key, digest))
        with registry.database.read() as session:
            writer._sizes = [len(writer._base.data), *versions.sizes_of_differences(session, key)]
        return writer

    def write(self, state: State) -> Weights:
        """Differences grow. Once one costs more than the average so far, a new base is cheaper."""
        key = new_weights_key(self._project_id)
        if self._base is not None:
            data = state.to_bytes(base=_parse_whole(self._base.data))
            if len(data) < min(fmean(self._sizes), self._sizes[0] / 2):
                self._sizes.append(len(data))
                return Weights(key, checksum(data), data, self._base)
        data = state.to_bytes()
        self._base, self._sizes = Weights(key, checksum(data), data), [len(data)]
        return self._base
