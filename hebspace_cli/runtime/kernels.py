"""Compiling hot loops with Numba: once per version of the code, and with a notice."""

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.machine import cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])
log = logging.getLogger(__name__)

# Numba compiles a helper again for each width of integer and each literal, so callers widen them.
wide = cast(Callable[[Any], int], np.int64)


# Without reference counts a loop that passes arrays around runs several times faster.
UNCOUNTED = {"_nrt": False}
UNWRAPPED = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def lean_kernel(function: Function) -> Function:
    """Compile `function` on first use. It runs without the GIL, so threads use every core.

    It can make no arrays: it fills those that its caller gives.
    """
    return _cached(function, **UNCOUNTED)


def lean(function: Function) -> Function:
    """A helper that only kernels call. It has no Python wrapper, so it compiles faster."""
    return _compiled(function, **UNWRAPPED, **UNCOUNTED)


def inline(function: Function) -> Function:
    """A `lean` helper so small that calling it would cost more than its work."""
    return _compiled(function, forceinline=True, **UNWRAPPED, **UNCOUNTED)


def _compiled(function: Function, **options: bool) -> Function:
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def _cached(function: Function, **options: bool) -> Function:
    package = Path(function.__code__.co_filename).parent
    # Numba reads this setting as it wraps a function; the caller's own code keeps its value.
    callers_setting = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_dir() / "kernels" / _source_stamp(package))
    try:
        return _compiled(function, cache=True, nogil=True, **options)
    except RuntimeError:  # Numba found nowhere to keep it
        raise HebspaceError(
            f"{cache_dir()}: cannot be written; set HEBSPACE_CACHE to a folder that can"
        ) from None
    finally:
        numba.config.CACHE_DIR = callers_setting


@cache
def _source_stamp(package: Path) -> str:
    """Numba misses changes to a helper in another file, so any change starts a new cache."""
    stamp = 0
    for path in sorted(package.glob("*.py")):
        source = path.read_bytes()
        if b"runtime.kernels" in source:
            stamp = zlib.crc32(source, stamp)
    return f"{package.name}-{stamp:08x}"


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: event.Event) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("hebspace_cli")
        if ours and not self.said:
            self.said = True
            log.info("Compiling for this machine. This happens once; later runs start at once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
