"""Keeps resident memory level. glibc would hold on to the most that each thread has ever needed."""

import ctypes
import platform

_M_MMAP_THRESHOLD = -3  # mallopt(3)
_LARGE_BYTES = 512 * 1024
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def map_large_blocks() -> None:
    """So that a pack's buffers go back to the system as soon as they are freed."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)


def release_free_pages() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
