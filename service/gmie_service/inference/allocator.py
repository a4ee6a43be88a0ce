"""How the API process gives memory back."""

import ctypes
import platform

_M_MMAP_THRESHOLD = -3  # from malloc.h
_M_TRIM_THRESHOLD = -1


def return_large_buffers() -> None:
    """Left alone, glibc lets every thread keep up to 64 MB of the uploads and pixels that it has freed."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 3 * 2**20)
