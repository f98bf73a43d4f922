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
    hidden, output = np.split(stored[1:], [int(stored[0]) * HIDDEN])
    return Perceptron(hidden.reshape(-1, HIDDEN), output.reshape(-1, HIDDEN + 1))


@inline
def activate(network: Perceptron, row: Floats, columns: np.ndarray, units: Floats) -> None:
    """Fill `units` from those columns of `row`."""
    for unit in range(HIDDEN):
        units[unit] = network.hidden[len(columns), unit]
    for index in range(len(columns)):
        value = row[np.uint64(columns[index])]
        if value:
            for unit in range(HIDDEN):
                units[np.uint64(unit)] += value * network.hidden[np.uint64(index), np.uint64(unit)]


@inline
def answer(network: Perceptron, units: Floats, output: int) -> float:
    total = network.output[output, HIDDEN]
    for unit in range(HIDDEN):
        total += max(units[unit], np.float32(0)) * network.output[output, unit]
    return total
