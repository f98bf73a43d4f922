"""Machine code on disk, named by all that it was made from.

An install brings its own (see hatch_build.py), and the user's cache holds any other. Both only
save time: what cannot be read is compiled again, and what cannot be written is kept in memory.
Machines with different processors can share a cache.
"""

import hashlib
import logging
import os
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from hebspace_cli.runtime.atomic import replacing
from hebspace_cli.runtime.kernels.helpers import Helper
from hebspace_cli.runtime.kernels.linking import link, processor
from hebspace_cli.runtime.locks import loading
from hebspace_cli.runtime.machine import cache_dir
from hebspace_cli.runtime.memory import collector_paused

Kinds = tuple[Any, ...]
DIGEST_BYTES = 32
log = logging.getLogger(__name__)


def load(function: Callable[..., Any], kinds: Kinds, first_slot: int) -> Callable[[int], int]:
    name = f"{function.__name__.strip('_')}-{_stamp(function, (kinds, first_slot))}"
    with loading:
        return link(_object_code(function, kinds, first_slot, name), name)


def _object_code(function: Callable[..., Any], kinds: Kinds, first_slot: int, name: str) -> bytes:
    for folder in _prebuilt():
        if code := _read(Path(folder, name)):
            return code
    if code := _read(path := cache_dir() / "kernels" / name):
        return code
    with _alone(path):
        return _read(path) or _compile(function, kinds, first_slot, path)


@cache
def _prebuilt() -> list[str]:
    found = os.environ.get("HEBSPACE_PREBUILT") != "0" and find_spec("hebspace_kernels")
    return list(found.submodule_search_locations or ()) if found else []


@contextmanager
def _alone(path: Path) -> Iterator[None]:
    """Of many tasks that start on an empty cache, one compiles and the others wait for it."""
    with ExitStack() as held:
        with suppress(OSError, ImportError):
            import fcntl

            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context(path.with_suffix(".lock").open("a")), fcntl.LOCK_EX)
        yield


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[DIGEST_BYTES:]).digest() == stored[:DIGEST_BYTES]:
            return stored[DIGEST_BYTES:]
    return None


def _compile(function: Callable[..., Any], kinds: Kinds, first_slot: int, path: Path) -> bytes:
    _say("Compiling for this machine. This happens once; later runs start at once.")
    from hebspace_cli.runtime.kernels.compiling import object_code

    with collector_paused():  # a sixth of the time, and it finds next to nothing
        code = object_code(function, kinds, first_slot, path.name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(hashlib.sha256(code).digest() + code)
    except OSError:
        _say(f"{cache_dir()} cannot be written, so each run compiles; set HEBSPACE_CACHE.")
    return code


@cache
def _say(notice: str) -> None:
    log.info("%s", notice)


def _stamp(function: Callable[..., Any], kinds: Kinds) -> str:
    """Changes with any code or constant that the kernel reaches, wherever it is defined."""
    checked = os.environ.get("NUMBA_BOUNDSCHECK")
    setting = (object.__basicsize__, processor(), _compiler(), checked, _describe(kinds))
    return _digest(repr((setting, _describe(function))).encode())


@cache
def _compiler() -> str:
    sources = map(Path(__file__).with_name, ("lowering.py", "compiling.py"))
    return _digest(b"".join(map(Path.read_bytes, sources)))


def _digest(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _describe(value: Any) -> str:
    """The same in every process, and whatever the paths, comments and line numbers."""
    if isinstance(value, int | str):  # most are
        return repr(value)
    if isinstance(value, Helper):
        return f"{value.inline} {_describe_function(value.function)}"
    if isinstance(value, types.FunctionType):
        return _describe_function(value)
    if isinstance(value, types.CodeType):
        return f"{value.co_code, value.co_names, value.co_argcount} {_describe(value.co_consts)}"
    if isinstance(value, np.ndarray):
        return f"{value.dtype.descr} {value.shape} {_digest(value.tobytes())}"
    if isinstance(value, tuple):
        return f"{getattr(value, '_fields', '')}({', '.join(map(_describe, value))})"
    if isinstance(value, type | types.ModuleType):
        return f"{value.__name__} {getattr(value, '_fields', '')}"
    return repr(value)


@cache
def _describe_function(function: types.FunctionType) -> str:
    reached = (function.__code__, function.__defaults__, *_named_values(function))
    return _digest(_describe(reached).encode())


def _named_values(function: types.FunctionType) -> Iterator[Any]:
    names = function.__code__.co_names
    for name in filter(function.__globals__.__contains__, names):
        yield (value := function.__globals__[name])
        if isinstance(value, types.ModuleType) and value is not np:
            yield from (vars(value)[inner] for inner in names if inner in vars(value))
    yield from (cell.cell_contents for cell in function.__closure__ or ())
