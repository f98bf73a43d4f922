"""Picking the valid UTF-8 out of a buffer."""

from dataclasses import dataclass

import numpy as np

from hebspace_cli.runtime.kernels import helper, inline, kernel
from hebspace_cli.runtime.kernels.vectors import WIDTH, bits_below, copy_wide, lowest_bit
from hebspace_cli.text.batch import Bytes, Flags, Ints, Texts

# By a character's first byte: its width, and the range of its second byte, which rules out overlong
# forms, surrogates and code points past U+10FFFF.
WIDTHS = np.repeat([1, 0, 2, 3, 4, 0], np.diff([0, 0x80, 0xC2, 0xE0, 0xF0, 0xF5, 0x100]))
LOWEST, HIGHEST = np.full(256, 0x80), np.full(256, 0xBF)
LOWEST[[0xE0, 0xF0]], HIGHEST[[0xED, 0xF4]] = (0xA0, 0x90), (0x9F, 0x8F)


@dataclass(frozen=True)
class Gathered:
    texts: Texts  # one for each valid span
    valid: Flags  # one for each span
    starts: Ints  # where each text lay in the buffer

    def in_buffer(self, positions: Ints) -> Ints:
        """Positions in `texts.data` as positions in the buffer."""
        found = self.texts.rows_at(positions)
        return positions - self.texts.offsets[found] + self.starts[found]


def gather(data: Bytes, starts: Ints, ends: Ints) -> Gathered:
    """The spans of `data` that are valid UTF-8, end to end. They must not overlap."""
    copied, valid = np.empty(len(data) + WIDTH, np.uint8), np.empty(len(starts), np.bool_)
    offsets = np.empty(len(starts) + 1, np.int64)
    count = _copy_valid(data, starts, ends, copied, offsets, valid)
    return Gathered(Texts(copied[: offsets[count]], offsets[: count + 1]), valid, starts[valid])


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


@kernel
def _copy_valid(
    data: Bytes, starts: Ints, ends: Ints, copied: Bytes, offsets: Ints, valid: Flags
) -> int:
    """Fill the last three arrays, and return how many spans are valid."""
    count = offsets[0] = 0
    for span in range(len(starts)):
        at, end, size = starts[span], ends[span], offsets[count]
        while at < end:
            width = 0
            if at + WIDTH <= len(data):
                copy_wide(data, at, copied, size)
                width = valid_run(data, at, 1 << min(end - at, WIDTH))
            if width == 0:
                width = copy_character(data, at, end, copied, size)
                if width == 0:
                    break
            at += width
            size += width
        valid[span] = at == end
        if at == end:
            count += 1
            offsets[count] = size
    return count
