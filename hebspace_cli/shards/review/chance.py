"""Random numbers that depend on what is drawn, and not on when or by which worker."""

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.text.batch import Ints

Chances = NDArray[np.float64]
WORD = 2**64


def lottery(numbers: Ints, *salts: int | Ints) -> Chances:
    """For each number, a ticket from 0 to 1 that it gets whenever the salts are the same."""
    state = np.zeros(len(numbers), np.uint64)
    for value in (*salts, numbers):
        state += np.uint64(value % WORD) if isinstance(value, int) else value.astype(np.uint64)
        # A step of SplitMix64.
        state += np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
    return (state >> np.uint64(11)) / 2**53
