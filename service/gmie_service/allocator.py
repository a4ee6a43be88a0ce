"""Whether a process gives large buffers back to the system once it has freed them."""

import ctypes
import platform

_M_TRIM_THRESHOLD = -1  # from malloc.h
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


def return_large_buffers() -> None:
    """Left alone, glibc lets every thread keep up to 64 MB of the uploads and pixels that it has freed."""
    _configure({_M_MMAP_THRESHOLD: 3 * 2**20, _M_TRIM_THRESHOLD: 3 * 2**20})


def share_large_buffers() -> None:
    """Threads reuse each other's matrices, in the one heap that `malloc_trim` can give back whole."""
    _configure({_M_ARENA_MAX: 1, _M_MMAP_THRESHOLD: 32 * 2**20, _M_TRIM_THRESHOLD: 256 * 2**20})


def keep_large_buffers() -> None:
    """Left alone, glibc maps each tensor above 32 MB afresh, which slows a training step by a seventh."""
    _configure({_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1})


def _configure(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)
