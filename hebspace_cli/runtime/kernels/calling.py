"""Calling a kernel: its arguments as a row of 64-bit slots, and its code for their types."""

import struct
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

MOST_RESULTS = 8
SCALARS: dict[Any, str] = {
    int: "int64",
    np.int32: "int64",
    np.int64: "int64",
    bool: "boolean",
    np.bool_: "boolean",
    float: "float64",
    np.float64: "float64",
}

# Of an argument: a scalar's name, an array's (dtype, dimensions), or a tuple's (class, kinds).
Kind = Any
# For each long-lived class of tuple: the last one seen, with its slots and kinds.
LATEST: dict[type, tuple[Any, list[int], tuple[Kind, ...]]] = {}


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._entries: dict[Kind, Callable[[int], int]] = {}

    def __call__(self, *arguments: Any) -> Any:
        slots = [0] * MOST_RESULTS
        kinds = _flatten(arguments, slots)
        if (entry := self._entries.get(kinds)) is None:
            from hebspace_cli.runtime.kernels.cache import load

            entry = self._entries[kinds] = load(self.function, kinds, MOST_RESULTS)
        row = array("q", slots)
        count = entry(row.buffer_info()[0])
        if count < 0:
            raise RuntimeError(f"{self.function.__name__} raised, as on an index out of bounds")
        return tuple(row[:count]) if count > 1 else row[0] if count else None


def _flatten_once(value: tuple[Any, ...], slots: list[int]) -> tuple[Kind, ...]:
    known = LATEST[type(value)]
    if known[0] is not value:
        own: list[int] = []
        known = LATEST[type(value)] = value, own, _flatten(value, own)
    slots += known[1]
    return known[2]


def _flatten(values: tuple[Any, ...], slots: list[int]) -> tuple[Kind, ...]:
    """Append `values` to `slots`, an array as the address of its object; return their kinds."""
    kinds: list[Kind] = []
    for value in values:
        if isinstance(value, ndarray):
            if not value.flags.c_contiguous:
                raise TypeError("a kernel takes only contiguous arrays")
            slots.append(id(value))
            kinds.append((value.dtype, value.ndim))
        elif isinstance(value, tuple):
            flatten = _flatten_once if type(value) in LATEST else _flatten
            kinds.append((type(value), flatten(value, slots)))
        else:
            kinds.append(kind := SCALARS[type(value)])
            is_float = kind == "float64"
            slots.append(struct.unpack("q", struct.pack("d", value))[0] if is_float else int(value))
    return tuple(kinds)
