"""Hot loops, compiled by Numba once and then run from their cached machine code.

Importing Numba takes longer than fixing ten megabytes, so only compiling does it.

A kernel takes contiguous arrays, integers, floats, booleans, and tuples of these. It returns
nothing, an integer or a tuple of integers. It can make no arrays, and fills those it is given.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from hebspace_cli.runtime.kernels.calling import LATEST, Kernel
from hebspace_cli.runtime.kernels.helpers import Helper

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Numba compiles a helper again for each width of integer, so callers widen them.
int64 = cast(Callable[[Any], int], np.int64)
int32 = cast(Callable[[Any], int], np.int32)


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It runs without the GIL, so threads use every core."""
    return cast(Function, Kernel(function))


def long_lived(kind: Class) -> Class:
    """Marks a tuple that goes to most calls: on one sentence, passing it outweighs the work."""
    LATEST[kind] = None, [], ()
    return kind


def helper(function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, Helper(function))


def inline(function: Function) -> Function:
    """A helper so small that calling it would cost more than its work."""
    return cast(Function, Helper(function, inline=True))
