"""Named guards for the spans that no edit may enter, whether a rule or the model proposed it."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.spacing.guards import (
    addresses,
    citations,
    code,
    direction,
    markdown,
    markup,
    survey,
    tables,
)
from hebspace_cli.spacing.guards.custom import Patterns
from hebspace_cli.spacing.guards.guard import ENCODING, TEXT, Guard, covered
from hebspace_cli.text.batch import Flags
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.words import Indexes

MODULES = (addresses, markdown, markup, code, tables, citations, direction, survey)
GUARDS: tuple[Guard, ...] = tuple(guard for module in MODULES for guard in module.GUARDS)
# By scope: each clue with its guard. A clue's place here is its bit, so a scope has room for 63.
CLUES = [
    [(clue, guard) for guard in GUARDS if guard.scope == scope for clue in guard.clues]
    for scope in range(3)
]


def _clue_table() -> survey.Clues:
    table = np.zeros((len(CLUES), 3, 256), np.int64)
    for scope, clues in enumerate(CLUES):
        for bit, (clue, _) in enumerate(clues):
            table[scope, len(clue) :] |= 1 << bit
            for step, characters in enumerate(clue):
                table[scope, step, list(characters.encode(ENCODING))] |= 1 << bit
    return table


CLUE_TABLE = _clue_table()
INDENTED = sum(guard.indented << bit for bit, (_, guard) in enumerate(CLUES[TEXT]))
LONG_REGION = 1000


@lru_cache(4096)
def _woken(scope: int, found: int) -> set[Guard]:
    return {guard for bit, (_, guard) in enumerate(CLUES[scope]) if found >> bit & 1}


class Guards(NamedTuple):
    patterns: Patterns

    @classmethod
    def of(cls, patterns: Collection[str]) -> "Guards":
        return cls(Patterns.of(patterns))

    def forbid(
        self, lexicon: Lexicon, parsed: Parsed, places: Indexes, words: Indexes, removes: Flags
    ) -> Flags:
        """Which edits may not be made. `places` ascend, and each is in or near its word."""
        forbidden, in_code = np.empty((2, len(places)), np.bool_)
        sketch = np.empty(len(parsed.symbols.codes), np.uint8)
        jobs = np.empty((3 * len(places), 4), np.int64)
        count = survey.survey(
            lexicon,
            parsed.symbols,
            parsed.words,
            places,
            words,
            CLUE_TABLE,
            INDENTED,
            forbidden,
            in_code,
            sketch,
            jobs,
        )
        anywhere: list[int] = []
        blocks: list[int] = []
        view = sketch.data
        for scope, first, last, found in jobs[:count].tolist():
            region = view[first:last].tobytes()
            reach = last - first
            if reach > LONG_REGION:  # a scraped page's scripts often follow its last edit
                reach = int(places[places.searchsorted(last, "right") - 1]) - first
            for guard in _woken(scope, found):
                bounds = blocks if guard.indented else anywhere
                for start, end in guard.spans(region):
                    if start > reach:
                        break
                    if start < end:
                        bounds += (
                            2 * (first + start) + 1 - guard.edges,
                            2 * (first + end) + guard.edges,
                        )
        if anywhere:
            forbidden |= covered(places, removes, anywhere)
        if blocks:
            forbidden |= covered(places, removes, blocks) & in_code
        if self.patterns.compiled:
            forbidden |= self.patterns.cover(parsed.texts, parsed.positions(places), removes)
        return forbidden
