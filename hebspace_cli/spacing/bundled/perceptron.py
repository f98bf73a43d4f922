"""A network of one hidden layer, small enough to run inside a kernel."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from hebspace_cli.runtime.kernels import inline
from hebspace_cli.text.batch import Floats

HIDDEN = 48


class Perceptron(NamedTuple):
    hidden: Floats  # [inputs + 1, HIDDEN], with the bias last
    output: Floats  # [outputs, HIDDEN + 1], likewise


NO_PERCEPTRON = Perceptron(np.zeros((0, HIDDEN), np.float32), np.zeros((0, HIDDEN + 1), np.float32))


def save_perceptron(network: Perceptron, path: Path) -> None:
    np.save(
        path, np.concatenate([np.array([len(network.hidden)], np.float32), *map(np.ravel, network)])
    )


def load_perceptron(path: Path) -> Perceptron:
    stored = np.load(path)
    # On a cache line's edge, or every other vector of weights would take two loads.
    room = np.empty(len(stored) + 16, np.float32)
    aligned = room[-room.ctypes.data % 64 // 4 :][: len(stored) - 1]
    aligned[:] = stored[1:]
    hidden, output = np.split(aligned, [int(stored[0]) * HIDDEN])
    return Perceptron(hidden.reshape(-1, HIDDEN), output.reshape(-1, HIDDEN + 1))


@inline
def activate(network: Perceptron, row: Floats, columns: np.ndarray, units: Floats) -> None:
    """Fill `units` from those columns of `row`."""
    weights = network.hidden
    for unit in range(HIDDEN):
        units[unit] = weights[len(columns), unit]
    for first in range(0, len(columns), 4):
        # Several inputs to each store of a unit. Those past the end count for nothing.
        a, b = _input(row, columns, first), _input(row, columns, first + 1)
        c, d = _input(row, columns, first + 2), _input(row, columns, first + 3)
        for unit in range(HIDDEN):
            units[unit] = (
                units[unit]
                + a[0] * weights[a[1], unit]
                + b[0] * weights[b[1], unit]
                + c[0] * weights[c[1], unit]
                + d[0] * weights[d[1], unit]
            )


@inline
def _input(row: Floats, columns: np.ndarray, index: int) -> tuple[np.float32, np.uint64]:
    """Its value, and its row of weights."""
    kept = np.uint64(min(index, len(columns) - 1))
    return row[np.uint64(columns[kept])] if index < len(columns) else np.float32(0), kept


@inline
def answer(network: Perceptron, units: Floats, output: int) -> float:
    total = network.output[output, HIDDEN]
    for unit in range(HIDDEN):
        total += max(units[unit], np.float32(0)) * network.output[output, unit]
    return total
