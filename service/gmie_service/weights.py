"""A version's weights in the blob store: a chain of one whole state and the differences that lead on from it.

A whole state is megabytes, and a correction changes little of it.
"""

from collections.abc import Sequence
from functools import lru_cache

from gmie_core.method import State
from gmie_service.errors import DamagedError
from gmie_service.registry import Registry
from gmie_service.registry.blobs import checksum, new_weights_key
from gmie_service.registry.registration import WeightsFile
from gmie_service.registry.tables import Version

#: Longer chains take less space, but longer to load, and a damaged file spoils more versions.
MAX_CHAIN = 16

Chain = Sequence[WeightsFile]


def load_state(registry: Registry, version: Version) -> State:
    """Of a version that has classes, and is not pruned."""
    return state_of(read_chain(registry, version))


def read_chain(registry: Registry, version: Version) -> Chain:
    stored = [(base.blob_key, base.checksum) for base in version.weights_bases]
    stored.append((str(version.blob_key), str(version.checksum)))
    try:
        return [WeightsFile(key, digest, registry.blobs.get(key, digest)) for key, digest in stored]
    except DamagedError as error:
        raise DamagedError(
            f"Version {version.number} cannot be used: {error}. Activate another version, or "
            "restore any class, which learns the stored images afresh."
        ) from error


def state_of(chain: Chain) -> State:
    """What the caller works out from it is freed with it, and does not stay in the cache."""
    return _parse(tuple(each.data for each in chain)).bare()


@lru_cache(maxsize=2)
def _parse(files: tuple[bytes, ...]) -> State:
    """Versions in a row share all but their last file, so the next one usually takes one step."""
    return State.from_bytes(files[-1], base=_parse(files[:-1]) if len(files) > 1 else None)


def extended(project_id: str, chain: Chain, state: State) -> Chain:
    """The chain with `state` at its end, or a new one.

    Give a chain only if `state` has lost nothing of it: its files stay for as long as the new version does.
    """

    def file(data: bytes) -> WeightsFile:
        return WeightsFile(new_weights_key(project_id), checksum(data), data)

    if 0 < len(chain) < MAX_CHAIN:
        difference = state.to_bytes(base=state_of(chain))
        if len(difference) < len(chain[0].data) / 2:
            return [*chain, file(difference)]
    return [file(state.to_bytes())]
