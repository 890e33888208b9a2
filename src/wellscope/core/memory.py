"""Tuning of the C library's memory allocator."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_MMAP_THRESHOLD_BYTES = 32 << 20
"""The largest value that glibc's own dynamic threshold reaches. It then trims at twice this."""


@cache
def configure_allocator() -> None:
    """Let glibc keep up to 64 MB of freed memory for reuse. Other C libraries are left alone.

    By default, and even more under Dask, each freed plane goes back to the system, and the page faults of the next
    cost half as much as the work on it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _MMAP_THRESHOLD_BYTES)
