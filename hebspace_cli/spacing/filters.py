"""The suffix and NER filters, which raise the score that a split needs, and the keep list."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hebspace_cli.runtime.kernels import lean_kernel, wide
from hebspace_cli.spacing.alphabet import (
    EDGE,
    FINALS,
    GERESH,
    LAST_LETTER,
    MARGIN,
    SPACE,
    among,
    read_symbols,
    symbols_of,
)
from hebspace_cli.spacing.lattice import LONGEST_PIECE
from hebspace_cli.spacing.lexicon import (
    FAMILY_NAME,
    GIVEN_NAME,
    PLACE_NAME,
    TITLE_WORD,
    Lexicon,
    cost_of,
    key_of,
    word_entry,
)
from hebspace_cli.spacing.morphology import (
    LONGEST_PREFIX,
    PREFIXES,
    is_prefix,
    is_suffix,
    keys_of,
    listed,
)
from hebspace_cli.spacing.splits import Splits
from hebspace_cli.spacing.texts import Bytes, Flags, Texts
from hebspace_cli.spacing.words import Indexes, Words

NAME = GIVEN_NAME | FAMILY_NAME | PLACE_NAME
HONORIFICS = keys_of('מר גברת גב ד"ר דר פרופ פרופסור הרב רבי עו"ד ח"כ השר השרה חברת')
COMMON_WORD_COST = 9.0  # the name lists hold everyday words too
PREFIX_SYMBOLS = frozenset(bytes(symbols_of(prefix)) for prefix in ["", *PREFIXES])


def suspect_splits(
    lexicon: Lexicon, codes: Bytes, words: Words, splits: Splits
) -> tuple[Flags, Flags]:
    """Which splits would cut off a suffix, and which would cut a name."""
    suffix, name = np.zeros((2, len(splits.places)), np.bool_)
    _inspect(lexicon, codes, words, splits, suffix, name)
    return suffix, name


@lean_kernel
def _inspect(
    lexicon: Lexicon, codes: Bytes, words: Words, splits: Splits, suffix: Flags, name: Flags
) -> None:
    for index in range(len(splits.places)):
        place, word = wide(splits.places[index]), splits.words[index]
        start, end = wide(words.starts[word]), wide(words.ends[word])
        # A final letter ends a word: no suffix follows it, and no name holds it.
        if among(codes[place - 1], FINALS):
            continue
        suffix[index] = is_suffix(codes, place, end)
        if end - start > LONGEST_PIECE:
            continue
        for bare in range(start, min(start + LONGEST_PREFIX, place) + 1):
            if bare == start or is_prefix(codes, start, bare):
                entry = word_entry(lexicon, key_of(codes, bare, end))
                named = entry & (NAME if bare == place else NAME | TITLE_WORD)
                name[index] |= named != 0 and cost_of(entry) > COMMON_WORD_COST
        title_end = start - 1 - (codes[start - 2] == GERESH)
        if word and codes[start - 1] == SPACE and words.ends[word - 1] == title_end:
            introduced = listed(words.keys[word - 1], HONORIFICS)
            left = word_entry(lexicon, key_of(codes, start, place))
            name[index] |= introduced and not left & NAME


@dataclass(frozen=True)
class KeepList:
    """Words never to split: pointed or not, and under any prefix."""

    spellings: frozenset[bytes]
    longest: int

    @classmethod
    def of(cls, words: Iterable[str]) -> "KeepList":
        spelled = read_symbols(Texts.of(words)).codes.tobytes().split(bytes([EDGE]))
        return cls(frozenset(filter(None, spelled)), max(map(len, spelled)))

    def covers(self, codes: Bytes, places: Indexes) -> Flags:
        if not self.spellings:
            return np.zeros(len(places), np.bool_)
        text = codes.tobytes()
        return np.array([self._covers(text, place) for place in places.tolist()], np.bool_)

    def _covers(self, text: bytes, place: int) -> bool:
        def is_boundary(at: int) -> bool:
            return not (EDGE < text[at - 1] <= LAST_LETTER and EDGE < text[at] <= LAST_LETTER)

        reach = self.longest + LONGEST_PREFIX
        starts = filter(is_boundary, range(max(place - reach, MARGIN), place))
        ends = list(filter(is_boundary, range(place + 1, min(place + reach, len(text)))))
        return any(
            text[bare:end] in self.spellings
            for start in starts
            for bare in range(start, start + LONGEST_PREFIX + 1)
            if text[start:bare] in PREFIX_SYMBOLS
            for end in ends
        )
