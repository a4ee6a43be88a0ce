"""A version's weights, read from the blob store."""

from gmie_core.method import State
from gmie_service.errors import DamagedError
from gmie_service.registry import Registry
from gmie_service.registry.tables import Version


def load_state(registry: Registry, version: Version) -> State:
    """Of a version that has classes, and is not pruned."""
    try:
        return State.from_bytes(registry.blobs.get(str(version.blob_key), str(version.checksum)))
    except DamagedError as error:
        raise DamagedError(
            f"Version {version.number} cannot be used: {error}. Activate another version, or "
            "restore any class, which learns the stored images afresh."
        ) from error
