"""A batch of texts in Arrow's layout, so that shards reach the kernels without Python strings."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Texts:
    """Text `i` is `data[offsets[i]:offsets[i + 1]]`: UTF-8, lone surrogates allowed."""

    data: Bytes
    offsets: Ints  # from 0 to len(data)

    def __post_init__(self) -> None:
        for name, dtype in (("data", np.uint8), ("offsets", np.int64)):  # as kernels take them
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype))

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Texts":
        encoded = [string.encode("utf-8", "surrogatepass") for string in strings]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets)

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
        continuations = np.flatnonzero((self.data & 0xC0) == 0x80)
        starts = self.offsets[self.rows_at(positions)]
        skipped = np.searchsorted(continuations, positions) - np.searchsorted(continuations, starts)
        return positions - starts - skipped


@dataclass(frozen=True)
class Spans:
    """Ascending, disjoint byte ranges of a `Texts`, each within one text."""

    starts: Ints
    ends: Ints
