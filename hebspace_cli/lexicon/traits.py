"""A word as a few hashed traits, whose embeddings add up to its vector.

Rare words have no row of their own, yet their stem, affixes and vowel pattern still tell their
gender, number and part of speech.
"""

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.morphology import VOWEL_SET
from hebspace_cli.lexicon.tables import FAMILY_NAME, GIVEN_NAME, cost_of
from hebspace_cli.runtime.kernels import helper, inline, int64
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import Key, extend, key_of, scramble
from hebspace_cli.text.symbols import among, symbol_set

TRAITS = 6
TRAIT_ROWS = 1 << 16
COMMON_COST = 13.5  # rarer words share a row for each step of cost
PATTERN_OPENERS = symbol_set("המנתאי")
ANY_LETTER = 30


@inline
def _row(trait: int, key: Key) -> int:
    return int64((scramble(scramble(key) + Key(trait)) >> Key(32)) % Key(TRAIT_ROWS))


@inline
def _word_row(trait: int, key: Key, entry: int) -> int:
    if cost_of(entry) < COMMON_COST:
        return _row(0, key)
    return _row(trait, Key(cost_of(entry)) + Key(entry & (GIVEN_NAME | FAMILY_NAME)))


@helper
def list_traits(
    codes: Bytes,
    spelled: tuple[int, int, int],
    key: Key,
    entry: int,
    stem: int,
    ids: NDArray[np.int32],
    at: int,
) -> None:
    """Write the rows of a word, or of a punctuation mark if it is empty, to `ids` from `at`.

    `spelled` is where the word starts, where `best_stem` does, and where both end.
    """
    start, stem_start, end = spelled
    if cost_of(stem) > cost_of(entry) + 2:  # its first letter only looks like a prefix
        stem_start, stem = start, 0
    pattern = Key(0)
    for place in range(stem_start, min(end - 1, stem_start + 6)):
        telling = VOWEL_SET | (PATTERN_OPENERS if place < stem_start + 2 else 0)
        pattern = extend(pattern, codes[place] if among(codes[place], telling) else ANY_LETTER)
    ids[at] = _word_row(1, key, entry)
    ids[at + 1] = _word_row(2, key_of(codes, stem_start, end), stem) if stem else _row(3, Key(0))
    ids[at + 2] = _row(4, extend(key_of(codes, start, min(start + 2, end)), stem_start - start))
    ids[at + 3] = _row(5, extend(key_of(codes, max(end - 2, start), end), min(end - stem_start, 5)))
    ids[at + 4] = _row(6, key_of(codes, max(end - 3, start), end))
    ids[at + 5] = _row(7, extend(pattern, codes[end - 1] if end > start else 0))
