"""What every batch is counted for. It is one kernel, since Python here would cap the cores."""

from collections.abc import Sequence

import numpy as np

from hebspace_cli.edits import MODEL, NO_RULE, SOURCES
from hebspace_cli.runtime.kernels import kernel
from hebspace_cli.shards.formats.batches import BLANK, CAUSES, GOOD, NOT_UTF8
from hebspace_cli.shards.review.changes import BatchEdits
from hebspace_cli.shards.review.tally import BAD_ROWS_KEPT, COUNTS, SCORE_BINS, Tally
from hebspace_cli.text.batch import Bytes, Flags, Floats, Ints

# Places in `Count.numbers`: those of COUNTS, then one for each rule, then the bins of scores.
ROWS, CHANGED, WITHOUT_TEXT, BAD, TEXT_BYTES, WORDS, INSERTED, REMOVED, BY_SOURCE = range(9)
BY_RULE = BY_SOURCE + len(SOURCES)
BY_SCORE = BY_RULE + 256


class Count:
    """A `Tally` in the making, which is quick to add to."""

    __slots__ = ("details", "fields", "numbers", "rule_names")

    def __init__(self) -> None:
        self.numbers = np.zeros(BY_SCORE + SCORE_BINS, np.int64)
        self.rule_names: Sequence[str | None] = ()
        self.fields: set[str] = set()
        self.details: Tally | None = None  # whatever is not a number, if there is any

    @property
    def rows(self) -> int:
        return int(self.numbers[ROWS])

    def add(self, other: "Count") -> None:
        self.numbers += other.numbers
        self.rule_names = other.rule_names
        self.fields |= other.fields
        if other.details:
            self.note(other.details)

    def note(self, details: Tally) -> None:
        if self.details:
            self.details.add(details)
        else:
            self.details = details

    def tally(self) -> Tally:
        tally = self.details or Tally()
        numbers = self.numbers[: BY_RULE + len(self.rule_names)].tolist()
        tally.counts = dict(zip(COUNTS, numbers, strict=False))
        rules = zip(self.rule_names, numbers[BY_RULE:], strict=True)
        tally.rules = {name: count for name, count in rules if count and name}
        scores = self.numbers[BY_SCORE:]
        (bins,) = scores.nonzero()
        tally.scores = dict(zip(bins.tolist(), scores[bins].tolist(), strict=True))
        tally.fields = self.fields
        tally.trim()
        return tally


def count(batch: BatchEdits) -> Count:
    extract, edits, counted = batch.extract, batch.edits, Count()
    counted.rule_names = edits.rule_names
    counted.fields = {
        name for name, found in zip(batch.fields, extract.present, strict=False) if name and found
    }
    rows = np.ascontiguousarray(extract.rows)
    columns = edits.positions, edits.scores, edits.sources, edits.rules, edits.removes
    if _count(
        counted.numbers, extract.verdicts, rows, extract.texts.offsets, edits.words, *columns
    ):
        bad = np.flatnonzero(extract.verdicts >= NOT_UTF8)[:BAD_ROWS_KEPT]
        found = zip(batch.numbers(bad).tolist(), extract.verdicts[bad].tolist(), strict=True)
        counted.note(Tally(bad_rows=[(batch.shard, row, CAUSES[cause]) for row, cause in found]))
    return counted


@kernel
def _count(
    numbers: Ints,
    verdicts: Bytes,
    rows: Ints,
    offsets: Ints,
    words: Ints,
    positions: Ints,
    scores: Floats,
    sources: Bytes,
    rules: Bytes,
    removes: Flags,
) -> int:
    """Fill `numbers`, and return how many rows are bad."""
    for verdict in verdicts:
        numbers[ROWS] += verdict != BLANK
        numbers[WITHOUT_TEXT] += verdict == GOOD
        numbers[BAD] += verdict >= NOT_UTF8
    edit, last_row, last_changed = 0, -1, -1
    for text in range(len(rows)):
        numbers[WITHOUT_TEXT] -= rows[text] != last_row
        last_row = rows[text]
        numbers[WORDS] += words[text]
        while edit < len(positions) and positions[edit] < offsets[text + 1]:
            numbers[BY_SOURCE + sources[edit]] += 1
            if sources[edit] <= MODEL:
                numbers[REMOVED if removes[edit] else INSERTED] += 1
                numbers[CHANGED] += last_row != last_changed
                last_changed = last_row
                numbers[BY_RULE + rules[edit]] += 1
                if rules[edit] == NO_RULE:
                    place = int(scores[edit] * SCORE_BINS)
                    numbers[BY_SCORE + place - (place == SCORE_BINS)] += 1
            edit += 1
    numbers[TEXT_BYTES] = offsets[len(rows)]
    return numbers[BAD]
