"""Choosing the close calls, and laying them out for the char-BERT.

Both networks give two logits a gap: that its word is glued at all, and that the gap is a real one
if so. Only the first depends on how common glue is, so only the first meets the threshold.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.runtime.kernels import inline, int64, kernel
from hebspace_cli.spacing.bundled.screen import GLUED, HERE, Gaps
from hebspace_cli.text.batch import Bytes, Flags, Floats, Ints
from hebspace_cli.text.symbols import EDGE
from hebspace_cli.text.words import Indexes, Words

WIDTH = 32  # symbols in a window
PART = 20  # of which the word takes at most this many; a longer word gets more windows
SLOTS = 3  # gaps in a window


class Proposals(NamedTuple):
    places: Indexes  # ascending symbols that a space might go before
    words: Indexes
    logits: NDArray[np.floating]  # [proposals, 2]

    def where(self, chosen: Flags) -> "Proposals":
        return Proposals(self.places[chosen], self.words[chosen], self.logits[chosen])


class Windows(NamedTuple):
    """The char-BERT's inputs, in order."""

    symbols: NDArray[np.int32]  # [windows, WIDTH]
    columns: NDArray[np.int32]  # [windows, SLOTS]: each gap's place in its window, or WIDTH
    features: Floats  # [windows, SLOTS, FEATURE_COUNT]
    ids: NDArray[np.int32]  # [windows, SLOTS, ids]
    first_pass: Floats  # [windows, SLOTS, 2]


def close_calls(
    words: Words, gaps: Gaps, logits: Floats, bounds: tuple[float, float], sure_place: float
) -> Ints:
    """The gaps of each window, [windows, SLOTS], with -1 in empty slots.

    A word is a close call if its `GLUED` logit lies between the bounds, or if it lies above the
    lower one and its `HERE` logit is within `sure_place` of zero.
    """
    slots = np.full((len(logits), SLOTS), -1)
    return slots[: _choose(words, gaps, logits, (*map(float, bounds), float(sure_place)), slots)]


@kernel
def _choose(
    words: Words, gaps: Gaps, logits: Floats, limits: tuple[float, ...], slots: Ints
) -> int:
    lowest, highest, sure = np.float32(limits[0]), np.float32(limits[1]), np.float32(limits[2])
    count = end = int64(0)
    while end < len(logits):
        first, part, is_close = end, _part_of(words, gaps, end), False
        while end < len(logits) and _part_of(words, gaps, end) == part:
            glued, here = logits[end, GLUED], logits[end, HERE]
            in_doubt = glued < highest or here < sure
            is_close |= gaps.rows[end] >= 0 and glued > lowest and here > -sure and in_doubt
            end += 1
        for gap in range(first, end if is_close else first):
            # The likeliest places come first, and the earlier of two equals.
            slot, here = 0, logits[gap, HERE]
            for other in range(first, end):
                ahead = logits[other, HERE] > here or (logits[other, HERE] == here and other < gap)
                slot += ahead and gaps.rows[other] >= 0
            if gaps.rows[gap] >= 0 and slot < SLOTS:
                slots[count, slot] = gap
        count += is_close
    return count


@inline
def _part_of(words: Words, gaps: Gaps, gap: int) -> int:
    """The symbol at which a gap's PART of its word starts."""
    return gaps.places[gap] - (gaps.places[gap] - words.starts[gaps.words[gap]]) % PART


def lay_out(codes: Bytes, words: Words, gaps: Gaps, slots: Ints) -> Windows:
    windows = Windows(
        np.zeros((len(slots), WIDTH), np.int32),
        np.empty(slots.shape, np.int32),
        *(
            np.empty((*slots.shape, rows.shape[1]), rows.dtype)
            for rows in (gaps.features, gaps.ids, gaps.logits)
        ),
    )
    _fill(codes, words, gaps, np.ascontiguousarray(slots), windows)
    return windows


@kernel
def _fill(codes: Bytes, words: Words, gaps: Gaps, slots: Ints, windows: Windows) -> None:
    for window in range(len(slots)):
        first = slots[window, 0]
        start = _part_of(words, gaps, first)
        origin = (start + min(start + PART, words.ends[gaps.words[first]])) // 2 - WIDTH // 2
        for step in (-1, 1):
            column = WIDTH // 2
            while 0 <= column < WIDTH and codes[origin + column] != EDGE:  # blank past an edge
                windows.symbols[window, column] = codes[origin + column]
                column += step
        for slot in range(slots.shape[1]):
            # An empty slot repeats the first, so that it reads nothing from another text.
            is_empty = slots[window, slot] < 0
            gap = first if is_empty else slots[window, slot]
            windows.columns[window, slot] = WIDTH if is_empty else gaps.places[gap] - origin
            _copy_row(gaps.features[gaps.rows[gap]], windows.features[window, slot])
            _copy_row(gaps.ids[gaps.rows[gap]], windows.ids[window, slot])
            _copy_row(gaps.logits[gap], windows.first_pass[window, slot])


@inline
def _copy_row(row: NDArray[Any], into: NDArray[Any]) -> None:
    for column in range(len(row)):
        into[column] = row[column]
