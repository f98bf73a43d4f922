"""Edits, and the one function that applies them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hebspace_cli.runtime.kernels import kernel
from hebspace_cli.text.batch import Bytes, Flags, Floats, Ints, Texts

# Who proposed an edit or, for the last three, who refused it.
SOURCES = ("rule", "model", "suffix-filter", "ner-filter", "keep-list")
RULE, MODEL, SUFFIX_FILTER, NER_FILTER, KEEP_LIST = range(len(SOURCES))
NO_RULE = 0


@dataclass(frozen=True)
class Edit:
    """A space before code point `offset` of the original text; if `removes`, the one there goes."""

    offset: int
    score: float
    source: str
    rule: str | None = None
    removes: bool = False

    @property
    def applied(self) -> bool:
        return SOURCES.index(self.source) <= MODEL


class Splices(NamedTuple):
    """Ascending, disjoint byte ranges. An empty one gains a space; any other is cut out."""

    starts: Ints
    ends: Ints

    def moved(self, locate: Callable[[Ints], Ints]) -> "Splices":
        """The same in the bytes that the texts came from, where a space may be an escape."""
        starts, removed = locate(self.starts), self.ends > self.starts
        if not np.count_nonzero(removed):
            return Splices(starts, starts)
        ends = starts.copy()
        ends[removed] = locate(self.ends[removed])
        return Splices(starts, ends)

    def shift(self, offsets: Ints) -> Ints:
        """Where the edges of texts lie afterwards."""
        growth = np.where(self.ends > self.starts, self.starts - self.ends, 1)
        return offsets + np.append(0, np.cumsum(growth))[np.searchsorted(self.starts, offsets)]


class Edits(NamedTuple):
    """The edits of a whole `Texts`, refused ones too, in ascending order.

    None touches a text's first byte, and none removes its last.
    """

    positions: Ints  # the byte of `Texts.data` that a space goes before, or that is removed
    scores: Floats
    sources: Bytes  # indexes into SOURCES
    rules: Bytes  # indexes into `rule_names`
    removes: Flags
    words: Ints  # how many Hebrew words each text has
    rule_names: tuple[str | None, ...] = (None,)  # None at NO_RULE

    @property
    def applied(self) -> Flags:
        return self.sources <= MODEL

    @property
    def insertions(self) -> Ints:
        return self.positions[self.applied & ~self.removes]

    @property
    def splices(self) -> Splices:
        applied = self.applied
        starts = self.positions[applied]
        return Splices(starts, starts + self.removes[applied])

    def where(self, chosen: slice | Flags | Ints) -> "Edits":
        columns = ("positions", "scores", "sources", "rules", "removes")
        return self._replace(**{name: getattr(self, name)[chosen] for name in columns})

    def by_text(self, texts: Texts) -> Sequence[list[Edit]]:
        found: list[list[Edit]] = [[] for _ in range(len(texts))]
        columns = (
            texts.rows_at(self.positions),
            texts.characters_before(self.positions),
            self.scores,
            self.sources,
            self.rules,
            self.removes,
        )
        for row, offset, score, source, rule, removes in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            found[row].append(Edit(offset, score, SOURCES[source], self.rule_names[rule], removes))
        return found


def splice(data: Bytes, splices: Splices) -> Bytes:
    spliced = np.empty(len(data) + len(splices.starts), np.uint8)
    return spliced[: _splice(data, splices.starts, splices.ends, spliced)]


@kernel
def _splice(data: Bytes, starts: Ints, ends: Ints, spliced: Bytes) -> int:
    read = written = 0
    for index in range(len(starts) + 1):
        size = (starts[index] if index < len(starts) else len(data)) - read
        for step in range(size):
            spliced[np.uint64(written + step)] = data[np.uint64(read + step)]
        written += size
        if index < len(starts):
            spliced[written], read = ord(" "), ends[index]
            written += starts[index] == read
    return written


def apply(texts: Texts, edits: Edits) -> Texts:
    splices = edits.splices
    return Texts(splice(texts.data, splices), splices.shift(texts.offsets))
