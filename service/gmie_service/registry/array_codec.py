"""Arrays in a database column: safetensors, deflated."""

import zlib

import numpy as np
import safetensors.numpy


def pack(**arrays: np.ndarray) -> bytes:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return zlib.compress(safetensors.numpy.save(contiguous), level=1)


def unpack(data: bytes) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(zlib.decompress(data))
