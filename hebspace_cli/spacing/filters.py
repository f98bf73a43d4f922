"""The suffix and NER filters, which raise the score that a split needs, and the keep list.

The suffix filter questions combining forms too.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hebspace_cli.edits import KEEP_LIST, MODEL, NER_FILTER, SUFFIX_FILTER
from hebspace_cli.lexicon.lattice import LONGEST_PIECE
from hebspace_cli.lexicon.morphology import key_cost
from hebspace_cli.lexicon.tables import (
    FAMILY_NAME,
    GIVEN_NAME,
    PLACE_NAME,
    TITLE_WORD,
    Lexicon,
    cost_of,
    word_entry,
)
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.kernels import int64, kernel
from hebspace_cli.spacing.bundled.model import Constants
from hebspace_cli.spacing.splits import Splits
from hebspace_cli.text.affixes import (
    COMBINING_KEYS,
    LONGEST_PREFIX,
    PREFIXES,
    is_suffix,
    prefix_lengths,
)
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
COMMON_FORM_COST = 10.0
COMMON_WORD_COST = 9.0  # the name lists hold everyday words too
PREFIX_SYMBOLS = frozenset(bytes(symbols_of(prefix)) for prefix in ["", *PREFIXES])
EntityModel = Callable[[Texts, Ints], Flags]


class Doubts(NamedTuple):
    """For each split, whether it would..."""

    suffix: Flags  # cut off an ending
    compound: Flags  # cut off a combining form
    name: Flags  # cut a listed name, or the word after an honorific
    name_in_context: Flags  # cut an unknown word after an honorific or a given name


@dataclass(frozen=True)
class Filters:
    """A penalty is the logits that a filter adds to the threshold; 0 turns it off."""

    suffix_penalty: float
    name_penalty: float
    keep: "KeepList"
    inside_entity: EntityModel | None = None  # in place of the name lists
    compound_penalty: float = 0.0
    name_in_context_penalty: float = 0.0

    @classmethod
    def of(
        cls,
        folder: ModelFolder,
        *,
        affixes: bool,
        names: bool,
        keep: Collection[str],
        inside_entity: EntityModel | None,
    ) -> "Filters":
        stored = folder.settings_as(Constants)
        return cls(
            stored.suffix_penalty * affixes,
            stored.name_penalty * names,
            KeepList.of(keep),
            inside_entity,
            stored.compound_penalty * affixes,
            stored.name_in_context_penalty * names,
        )

    def sources(self, lexicon: Lexicon, parsed: Parsed, splits: Splits, bar: float) -> Bytes:
        """Each split's source: the model, or the filter that refused it."""
        sources = np.full(len(splits.places), MODEL, np.uint8)
        if not len(sources):
            return sources
        lead = splits.logits - bar
        doubts = Doubts._make(np.zeros((len(Doubts._fields), len(lead)), np.bool_))
        _inspect(lexicon, parsed.symbols.codes, parsed.words, splits, doubts)
        if self.inside_entity:
            weak = np.flatnonzero(lead < max(self.name_penalty, self.name_in_context_penalty))
            positions = parsed.positions(splits.places[weak])
            sources[weak[self.inside_entity(parsed.texts, positions)]] = NER_FILTER
        else:
            sources[doubts.name & (lead < self.name_penalty)] = NER_FILTER
            sources[doubts.name_in_context & (lead < self.name_in_context_penalty)] = NER_FILTER
        sources[doubts.suffix & (lead < self.suffix_penalty)] = SUFFIX_FILTER
        sources[doubts.compound & (lead < self.compound_penalty)] = SUFFIX_FILTER
        return sources


@kernel
def _inspect(lexicon: Lexicon, codes: Bytes, words: Words, splits: Splits, doubts: Doubts) -> None:
    for index in range(len(splits.places)):
        place, word = int64(splits.places[index]), splits.words[index]
        start, end = int64(words.starts[word]), int64(words.ends[word])
        # A final letter ends a word: no suffix follows it, and no name holds it.
        if among(codes[place - 1], FINALS):
            continue
        doubts.suffix[index] = is_suffix(codes, place, end)
        if end - start > LONGEST_PIECE:
            continue
        prefixes = prefix_lengths(codes, start, place) | 1
        for bare in range(start, min(start + LONGEST_PREFIX, place) + 1):
            if among(bare - start, prefixes):
                entry = word_entry(lexicon, key_of(codes, bare, end))
                named = entry & (NAME if bare == place else NAME | TITLE_WORD)
                doubts.name[index] |= named != 0 and cost_of(entry) > COMMON_WORD_COST
                form = key_of(codes, bare, place)
                if listed(form, COMBINING_KEYS):
                    # Some, such as סופר, are everyday words too.
                    common = key_cost(lexicon, form) < COMMON_FORM_COST
                    (doubts.suffix if common else doubts.compound)[index] = True
        title_end = start - 1 - (codes[start - 2] == GERESH)
        if word and codes[start - 1] == SPACE and words.ends[word - 1] == title_end:
            before = words.entries[word - 1]
            introduced = listed(words.keys[word - 1], HONORIFICS)
            given = before & GIVEN_NAME != 0 and cost_of(before) > COMMON_WORD_COST
            # A name that is whole before the gap is glued to what follows.
            whole = word_entry(lexicon, key_of(codes, start, place)) & NAME != 0
            doubts.name[index] |= introduced and not whole
            doubts.name_in_context[index] = (introduced or given) and not whole


class KeepList(NamedTuple):
    """Words never to split: pointed or not, and under any prefix."""

    spellings: frozenset[bytes]
    longest: int

    @classmethod
    def of(cls, words: Collection[str]) -> "KeepList":
        if not words:
            return cls(frozenset(), 0)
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
