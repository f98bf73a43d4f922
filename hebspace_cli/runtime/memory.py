"""Keeping the garbage collector and the allocator out of the way."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD.
ALLOCATOR_OPTIONS = {-1: 64 << 20, -2: 16 << 20, -3: 32 << 20}


def reuse_freed_memory() -> None:
    """Or each batch's arrays would go back to the system, and be faulted in again for the next."""
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, size in ALLOCATOR_OPTIONS.items():
            set_option(option, size)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and drops few."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
