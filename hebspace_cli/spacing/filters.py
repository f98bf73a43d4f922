"""The suffix and NER filters, which raise the score that a split needs, and the keep list."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from hebspace_cli.edits import KEEP_LIST, MODEL, NER_FILTER, SUFFIX_FILTER
from hebspace_cli.lexicon.lattice import LONGEST_PIECE
from hebspace_cli.lexicon.tables import (
    FAMILY_NAME,
    GIVEN_NAME,
    PLACE_NAME,
    TITLE_WORD,
    Lexicon,
    cost_of,
    word_entry,
)
from hebspace_cli.runtime.kernels import int64, kernel
from hebspace_cli.spacing.splits import Splits
from hebspace_cli.text.affixes import LONGEST_PREFIX, PREFIXES, is_prefix, is_suffix
from hebspace_cli.text.batch import Bytes, Flags, Ints, Texts
from hebspace_cli.text.keys import key_of, keys_of, listed
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.symbols import (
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
from hebspace_cli.text.words import Indexes, Words

NAME = GIVEN_NAME | FAMILY_NAME | PLACE_NAME
HONORIFICS = keys_of('מר גברת גב ד"ר דר פרופ פרופסור הרב רבי עו"ד ח"כ השר השרה חברת')
COMMON_WORD_COST = 9.0  # the name lists hold everyday words too
PREFIX_SYMBOLS = frozenset(bytes(symbols_of(prefix)) for prefix in ["", *PREFIXES])


@dataclass(frozen=True)
class Filters:
    suffix_penalty: float  # the logits that a filter adds to the threshold; 0 turns it off
    name_penalty: float
    keep: "KeepList"
    inside_entity: Callable[[Texts, Ints], Flags] | None = None  # an NER model, for the name lists

    def sources(self, lexicon: Lexicon, parsed: Parsed, splits: Splits, bar: float) -> Bytes:
        """Each split's source: the model, or the filter that refused it."""
        sources = np.full(len(splits.places), MODEL, np.uint8)
        if not len(sources):
            return sources
        lead = splits.logits - bar
        suffix, name = suspect_splits(lexicon, parsed.symbols.codes, parsed.words, splits)
        weak = lead < self.name_penalty
        if self.inside_entity:
            name[weak] = self.inside_entity(parsed.texts, parsed.positions(splits.places[weak]))
        sources[name & weak] = NER_FILTER
        sources[suffix & (lead < self.suffix_penalty)] = SUFFIX_FILTER
        return sources


def suspect_splits(
    lexicon: Lexicon, codes: Bytes, words: Words, splits: Splits
) -> tuple[Flags, Flags]:
    """Which splits would cut off a suffix, and which would cut a name."""
    suffix, name = np.zeros((2, len(splits.places)), np.bool_)
    _inspect(lexicon, codes, words, splits, suffix, name)
    return suffix, name


@kernel
def _inspect(
    lexicon: Lexicon, codes: Bytes, words: Words, splits: Splits, suffix: Flags, name: Flags
) -> None:
    for index in range(len(splits.places)):
        place, word = int64(splits.places[index]), splits.words[index]
        start, end = int64(words.starts[word]), int64(words.ends[word])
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

    def refuse(self, codes: Bytes, places: Indexes, sources: Bytes) -> None:
        if self.spellings:
            text = codes.tobytes()
            sources[[self._covers(text, place) for place in places.tolist()]] = KEEP_LIST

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
