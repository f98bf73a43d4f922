"""Edits, and the one function that applies them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hebspace_cli.spacing.texts import Bytes, Flags, Floats, Ints, Texts

# Who proposed a space or, for the last three, who refused it.
SOURCES = ("rule", "model", "suffix-filter", "ner-filter", "keep-list")
RULE, MODEL, SUFFIX_FILTER, NER_FILTER, KEEP_LIST = range(len(SOURCES))


@dataclass(frozen=True)
class Edit:
    """A space before code point `offset` of the original text."""

    offset: int
    score: float
    source: str

    @property
    def applied(self) -> bool:
        return SOURCES.index(self.source) <= MODEL


@dataclass(frozen=True)
class Edits:
    """The edits of a whole `Texts`, refused ones too, in ascending order."""

    positions: Ints  # the byte of `Texts.data` that the space goes before; never a text's first
    scores: Floats
    sources: Bytes  # indexes into SOURCES
    words: Ints  # how many Hebrew words each text has

    @property
    def applied(self) -> Flags:
        return self.sources <= MODEL

    @property
    def insertions(self) -> Ints:
        return self.positions[self.applied]

    def by_text(self, texts: Texts) -> Sequence[list[Edit]]:
        found: list[list[Edit]] = [[] for _ in range(len(texts))]
        columns = (
            texts.rows_at(self.positions),
            texts.characters_before(self.positions),
            self.scores,
            self.sources,
        )
        for row, offset, score, source in zip(*(c.tolist() for c in columns), strict=True):
            found[row].append(Edit(offset, score, SOURCES[source]))
        return found


def insert_spaces(data: Bytes, positions: Ints) -> Bytes:
    """`data` with a space before each of the ascending `positions`."""
    view = data.data
    cuts = [0, *positions.tolist(), len(data)]
    pieces = map(view.__getitem__, map(slice, cuts[:-1], cuts[1:]))
    return np.frombuffer(b" ".join(pieces), np.uint8)


def apply(texts: Texts, edits: Edits) -> Texts:
    positions = edits.insertions
    offsets = texts.offsets + np.searchsorted(positions, texts.offsets)
    return Texts(insert_spaces(texts.data, positions), offsets)
