"""Settings for a whole process, which only the command line and its workers may make."""

import ctypes
import gc
import os
import sys

from traceq.runtime import cores

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_CORES_PER_ARENA = 4


def _reuse_freed_memory() -> None:
    """By default glibc hands each large array back to the kernel, and the next one faults every page in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 96 << 20)
        # What one arena or allocator has freed, no other can use.
        mallopt(_M_ARENA_MAX, max(cores.count() // _CORES_PER_ARENA, 1))
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def tune_process() -> None:
    _reuse_freed_memory()
    # traceq multiplies no matrices, and numpy's threads for that would spin while they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes a great many objects and no garbage.
    gc.set_threshold(200_000, 50, 100)
