"""Checking UTF-8 in kernels, and picking texts."""

import numpy as np

from hebspace_cli.runtime.kernels import helper, inline
from hebspace_cli.runtime.kernels.vectors import bits_below, lowest_bit
from hebspace_cli.text.batch import Bytes, Ints, Texts

# By a character's first byte: its width, and the range of its second byte, which rules out overlong
# forms, surrogates and code points past U+10FFFF.
WIDTHS = np.repeat([1, 0, 2, 3, 4, 0], np.diff([0, 0x80, 0xC2, 0xE0, 0xF0, 0xF5, 0x100]))
LOWEST, HIGHEST = np.full(256, 0x80), np.full(256, 0xBF)
LOWEST[[0xE0, 0xF0]], HIGHEST[[0xED, 0xF4]] = (0xA0, 0x90), (0x9F, 0x8F)


def first_of_each_row(values: Texts, rows: Ints, row_count: int) -> Texts:
    """One text a row, empty where it has none, from values whose `rows` ascend."""
    first = np.diff(rows, prepend=-1) > 0
    sizes = np.diff(values.offsets)
    kept = np.zeros(row_count + 1, np.int64)
    kept[rows[first] + 1] = sizes[first]
    return Texts(values.data[np.repeat(first, sizes)], np.cumsum(kept))


@helper
def copy_character(data: Bytes, at: int, end: int, out: Bytes, size: int) -> int:
    """Append the character at `at` to `out[:size]`. Returns its width, or 0 if it is not UTF-8."""
    lead = out[size] = data[at]
    width, low, high = WIDTHS[lead], LOWEST[lead], HIGHEST[lead]
    if at + width > end:
        return 0
    for index in range(1, width):
        byte = out[size + index] = data[at + index]
        if (byte < low) | (byte > high):
            return 0
        low, high = 0x80, 0xBF
    return width


@inline
def valid_run(data: Bytes, at: int, stops: int) -> int:
    """How many of the WIDTH bytes at `at` are whole characters of one or two bytes, as Hebrew's.

    It ends before any byte whose bit is set in `stops`. Another character ends it too.
    """
    low, trailing = bits_below(data, at, 0x80), bits_below(data, at, 0xC0)
    leading = bits_below(data, at, 0xE0) & ~bits_below(data, at, 0xC2)
    expected = leading << 1
    run = lowest_bit(stops | ~(trailing | leading) | expected ^ (trailing & ~low))
    return run - (expected >> run & 1)
