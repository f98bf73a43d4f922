"""Choosing the close calls, and laying them out for the char-BERT.

Both networks give two logits a gap: that its word is glued at all, and that the gap is a real one
if so. Only the first depends on how common glue is, so only the first meets the threshold.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.spacing.bundled.screen import GLUED, HERE, Gaps
from hebspace_cli.text.batch import Bytes, Flags, Floats, Ints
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
    glued, here, described = logits[:, GLUED], logits[:, HERE], gaps.rows >= 0
    in_doubt = (glued < bounds[1]) | (here < sure_place)
    close = (glued > bounds[0]) & (here > -sure_place) & in_doubt & described
    starts = words.starts[gaps.words]
    parts = starts + (gaps.places - starts) // PART * PART
    parts = np.cumsum(np.diff(parts, prepend=-1) != 0) - 1  # numbered, as they ascend
    chosen = np.zeros(len(parts), np.bool_)
    chosen[parts[close]] = True
    members = np.flatnonzero(chosen[parts] & described)
    members = members[np.lexsort((-here[members], parts[members]))]
    window = (np.cumsum(chosen) - 1)[parts[members]]
    slot = np.arange(len(members)) - np.searchsorted(window, window)
    slots = np.full((np.count_nonzero(chosen), SLOTS), -1)
    slots[window[slot < SLOTS], slot[slot < SLOTS]] = members[slot < SLOTS]
    return slots


def lay_out(codes: Bytes, words: Words, gaps: Gaps, slots: Ints) -> Windows:
    # An empty slot repeats the first, so that it reads nothing from another text.
    filled = np.where(slots < 0, slots[:, :1], slots)
    word, place = gaps.words[slots[:, 0]], gaps.places[slots[:, 0]]
    start = place - (place - words.starts[word]) % PART
    origin = (start + np.minimum(start + PART, words.ends[word])) // 2 - WIDTH // 2
    symbols = codes[origin[:, None] + np.arange(WIDTH)].astype(np.int32)
    for outwards in (symbols[:, WIDTH // 2 :], symbols[:, WIDTH // 2 :: -1]):
        outwards *= np.logical_and.accumulate(outwards, axis=1)  # blank what lies past an EDGE
    columns = np.where(slots < 0, WIDTH, gaps.places[filled] - origin[:, None]).astype(np.int32)
    rows = gaps.rows[filled]
    return Windows(symbols, columns, gaps.features[rows], gaps.ids[rows], gaps.logits[filled])
