"""A batch of texts in Arrow's layout, so that shards reach the kernels without Python strings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.runtime.kernels import int64, kernel

BATCH_BYTES = 2 << 20  # with less, each call's fixed cost shows

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


def _short_forms() -> Bytes:
    """By a code point: its two bytes of UTF-8, of which ASCII needs one."""
    code = np.arange(0x800)
    lead = np.where(code < 0x80, code, 0xC0 | code >> 6)
    return np.stack([lead, 0x80 | code & 0x3F], axis=1).astype(np.uint8)


SHORT_FORMS = _short_forms()


@dataclass(frozen=True)
class Texts:
    """Text `i` is `data[offsets[i]:offsets[i + 1]]`: UTF-8, lone surrogates allowed."""

    data: Bytes
    offsets: Ints  # from 0 to len(data)

    def __post_init__(self) -> None:
        vars(self).update(  # as kernels take them
            data=np.ascontiguousarray(self.data, np.uint8),
            offsets=np.ascontiguousarray(self.offsets, np.int64),
        )

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Texts":
        strings = list(strings)
        offsets = np.zeros(len(strings) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings)), out=offsets[1:])
        # Widening is a copy, while Python's UTF-8 encoder mispredicts a branch at every word.
        codes = np.empty(offsets[-1] + 1, np.uint32)
        codes.view(f"U{len(codes)}")[0] = "".join(strings)
        data = np.empty(4 * len(codes), np.uint8)
        return cls(data[: _encode(codes, offsets, data)], offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def decode(self, start: int, end: int) -> str:
        """The text between two byte positions."""
        return str(self.data.data[start:end], "utf-8", "surrogatepass")

    def strings(self) -> list[str]:
        offsets = self.offsets.tolist()
        return list(map(self.decode, offsets[:-1], offsets[1:]))

    def rows_at(self, positions: Ints) -> Ints:
        """The text that holds each byte position."""
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def characters_before(self, positions: Ints) -> Ints:
        """Ascending byte positions as code point offsets into their own texts."""
        counts = self.offsets[self.rows_at(positions)]
        _count_characters(self.data, np.ascontiguousarray(positions, np.int64), counts)
        return counts


@kernel
def _encode(codes: NDArray[np.uint32], offsets: Ints, data: Bytes) -> int:
    """Turns `offsets` from code points into bytes."""
    start = size = int64(0)
    for text in range(1, len(offsets)):
        for index in range(start, offsets[text]):
            code = int64(codes[np.uint64(index)])
            if code < len(SHORT_FORMS):  # one byte or two, without a branch
                form = SHORT_FORMS[np.uint64(code)]
                data[np.uint64(size)], data[np.uint64(size + 1)] = form[0], form[1]
                size += 1 + (code >= 0x80)
            else:
                more = 2 if code < 0x10000 else 3
                data[size] = 0xF80 >> more | code >> 6 * more
                for step in range(more):
                    data[size + more - step] = 0x80 | code >> 6 * step & 0x3F
                size += 1 + more
        start, offsets[text] = offsets[text], size
    return size


@kernel
def _count_characters(data: Bytes, positions: Ints, starts: Ints) -> None:
    """Turns each of `starts` into the number of code points from there to its position."""
    at = count = int64(0)
    start = int64(-1)
    for index in range(len(positions)):
        if starts[index] != start:
            at = start = starts[index]
            count = 0
        for step in range(positions[index] - at):
            count += data[np.uint64(at + step)] & 0xC0 != 0x80
        at, starts[index] = positions[index], count


class Spans(NamedTuple):
    """Ascending, disjoint byte ranges of a `Texts`, each within one text."""

    starts: Ints
    ends: Ints
