"""Picking the valid UTF-8 out of a buffer."""

from dataclasses import dataclass

import numpy as np

from hebspace_cli.runtime.kernels import helper, kernel
from hebspace_cli.text.batch import Bytes, Flags, Ints, Texts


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
    copied = np.empty(len(data), np.uint8)
    valid = np.empty(len(starts), np.bool_)
    size = _copy_valid(data, starts, ends, copied, valid)
    offsets = np.concatenate([[0], np.cumsum((ends - starts)[valid])])
    return Gathered(Texts(copied[:size], offsets), valid, starts[valid])


def first_of_each_row(values: Texts, rows: Ints, row_count: int) -> Texts:
    """One text a row, empty where it has none, from values whose `rows` ascend."""
    first = np.diff(rows, prepend=-1) > 0
    sizes = np.diff(values.offsets)
    kept = np.zeros(row_count + 1, np.int64)
    kept[rows[first] + 1] = sizes[first]
    return Texts(values.data[np.repeat(first, sizes)], np.cumsum(kept))


@helper
def sequence_width(data: Bytes, at: int, end: int) -> int:
    """The bytes in the non-ASCII character at `at`, or 0 if it is not valid UTF-8."""
    lead = data[at]
    width = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC2 or lead > 0xF4 or at + width > end:
        return 0
    # The second byte's range rules out overlong forms, surrogates and code points past U+10FFFF.
    low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    if not low <= data[at + 1] <= high:
        return 0
    for following in range(at + 2, at + width):
        if data[following] & 0xC0 != 0x80:
            return 0
    return width


@kernel
def _copy_valid(data: Bytes, starts: Ints, ends: Ints, copied: Bytes, valid: Flags) -> int:
    size = 0
    for span in range(len(starts)):
        start, end = starts[span], ends[span]
        at = start
        while at < end:
            if data[at] == 0xD7 and at + 1 < end and data[at + 1] & 0xC0 == 0x80:  # Hebrew
                at += 2
            elif data[at] < 0x80:
                at += 1
            else:
                width = sequence_width(data, at, end)
                if width == 0:
                    break
                at += width
        valid[span] = at == end
        if at == end:
            for index in range(end - start):
                # Unsigned indexes spare the check for negative ones, so the loop vectorizes.
                copied[np.uint64(size + index)] = data[np.uint64(start + index)]
            size += end - start
    return size
