"""The Hebrew words of a batch."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.runtime.kernels import helper, inline, int64, kernel
from hebspace_cli.runtime.kernels.vectors import WIDTH, bits_below, bits_equal, lowest_bit
from hebspace_cli.text.affixes import is_prefix
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import Key, Keys, padded_key_of
from hebspace_cli.text.symbols import (
    EDGE,
    GERESH,
    LAST_LETTER,
    MARGIN,
    NEWLINE,
    QUOTE,
    SPACE,
    is_letter,
)

Indexes = NDArray[np.int32]
MARK_SHIFT = 56  # puts the keys of punctuation marks out of the way of words


class Words(NamedTuple):
    """Runs of letters with any geresh or gershayim inside them, as ranges of symbols."""

    starts: Indexes
    ends: Indexes
    keys: Keys
    entries: Indexes  # filled by `look_up`


def find_words(codes: Bytes) -> Words:
    room = len(codes) // 2
    words = Words._make(np.empty(room, kind) for kind in (np.int32, np.int32, Key, np.int32))
    count = _find(codes, words)
    return Words._make(column[:count] for column in words)


@kernel
def _find(codes: Bytes, words: Words) -> int:
    """From a mask of where runs of letters start and end, so that no loop guesses at a length."""
    starts, ends = words.starts, words.ends
    count = inside = joined = int64(0)
    for base in range(0, len(codes) - WIDTH, WIDTH):  # the margin holds no letter
        letters = bits_below(codes, base, LAST_LETTER + 1) & ~bits_equal(codes, base, EDGE)
        changes = (letters ^ (letters << 1 | inside)) & (1 << WIDTH) - 1
        while changes:
            at = base + lowest_bit(changes)
            changes &= changes - 1
            if not inside:
                if not joined:
                    starts[Key(count)] = at
                inside = 1
                continue
            start, inside = int64(starts[Key(count)]), 0
            joined = int64(GERESH <= codes[Key(at)] <= QUOTE and _joins(codes, start, at))
            if not joined:
                ends[Key(count)], words.keys[Key(count)] = at, padded_key_of(codes, start, at)
                count += 1
    return count


@helper
def _joins(codes: Bytes, start: int, mark: int) -> bool:
    """Whether a geresh or quote is part of the word, rather than a quotation after a prefix."""
    if not is_letter(codes[mark + 1]):
        return False
    if is_letter(codes[mark + 2]) and is_prefix(codes, start, mark):
        for at in range(mark + 3, mark + MARGIN):
            if codes[at] in (EDGE, NEWLINE):
                break
            if codes[at] == codes[mark] and not is_letter(codes[at + 1]):
                return False
    return True


@inline
def mark_beside(codes: Bytes, at: int, step: int) -> int:
    """The symbol that stands next to a word, looking from `at`, or SPACE if a word does."""
    symbol = int64(codes[at + step if codes[at] == SPACE else at])
    if is_letter(symbol):
        return SPACE
    return NEWLINE if symbol in (EDGE, SPACE) else symbol


@inline
def mark_key(symbol: int) -> Key:
    """Punctuation is counted like a word: some words seldom end a sentence."""
    return Key(symbol) << Key(MARK_SHIFT)
