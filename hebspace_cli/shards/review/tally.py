"""Counts that merge: batches into a shard, and shards into a run."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hebspace_cli.edits import MODEL, SOURCES
from hebspace_cli.shards.formats.batches import BLANK, CAUSES, GOOD, NOT_UTF8
from hebspace_cli.shards.review.changes import BatchEdits, Change

# Each list is capped, so memory does not grow with the corpus.
BAD_ROWS_KEPT = 1000
DOUBTFUL_KEPT = 100
FREQUENT_KEPT = 2000
SCORE_BINS = 1000
WORD = r"[\w\u0591-\u05c7\"'\u05f3\u05f4\u2019\u201d]*"  # with niqqud, geresh and gershayim
# A word and the punctuation after it, read from the new space: backwards, and forwards.
WORD_BEFORE = re.compile(rf"[^\s\w]*{WORD}")
WORD_AFTER = re.compile(rf"\S?{WORD}")


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)  # totals, and edits by source
    scores: Counter[int] = field(default_factory=Counter)  # the model's applied splits, by bin
    fields: set[str] = field(default_factory=set)  # those that some row has
    bad_rows: list[tuple[str, int, str]] = field(default_factory=list)  # shard, row, cause
    # Only for a report:
    frequent: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # source, two words
    doubtful: list[Change] = field(default_factory=list)

    @property
    def inserted(self) -> int:
        return sum(self.counts[source] for source in SOURCES[: MODEL + 1])

    @property
    def refused(self) -> int:
        return sum(self.counts[source] for source in SOURCES[MODEL + 1 :])

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.scores.update(other.scores)
        self.fields |= other.fields
        self.bad_rows += other.bad_rows[: BAD_ROWS_KEPT - len(self.bad_rows)]
        self.frequent.update(other.frequent)
        if len(self.frequent) > 10 * FREQUENT_KEPT:
            self.frequent = Counter(dict(self.frequent.most_common(FREQUENT_KEPT)))
        if other.doubtful:
            self.doubtful = _least_certain([*self.doubtful, *other.doubtful])

    def note(self, changes: list[Change]) -> None:
        """Keep what a report shows of these changes."""
        for change in changes:
            before, after = WORD_BEFORE.match(change.before[::-1]), WORD_AFTER.match(change.after)
            assert before and after  # both patterns match the empty string
            self.frequent[change.source, before[0][::-1], after[0]] += 1
        self.doubtful = _least_certain(c for c in changes if c.source == SOURCES[MODEL])

    def to_json(self) -> dict[str, Any]:
        return {
            "counts": self.counts,
            "scores": list(self.scores.items()),
            "fields": sorted(self.fields),
            "bad_rows": self.bad_rows,
            "frequent": self.frequent.most_common(FREQUENT_KEPT),
            "doubtful": self.doubtful,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Tally":
        return cls(
            Counter(stored["counts"]),
            Counter(dict(stored["scores"])),
            set(stored["fields"]),
            [tuple(bad) for bad in stored["bad_rows"]],
            Counter({tuple(split): count for split, count in stored["frequent"]}),
            [Change(*change) for change in stored["doubtful"]],
        )


def count(batch: BatchEdits) -> Tally:
    extract, edits = batch.extract, batch.edits
    verdicts = np.bincount(extract.verdicts, minlength=NOT_UTF8).tolist()
    bad = np.flatnonzero(extract.verdicts >= NOT_UTF8)
    counts = Counter(
        rows=len(extract.verdicts) - verdicts[BLANK],
        rows_changed=_distinct(extract.rows[extract.texts.rows_at(edits.insertions)]),
        rows_without_text=verdicts[GOOD] - _distinct(extract.rows),
        bad_rows=len(bad),
        text_bytes=len(extract.texts.data),
        words=int(edits.words.sum()),
    )
    counts.update(dict(zip(SOURCES, np.bincount(edits.sources).tolist(), strict=False)))
    bins = (edits.scores[edits.sources == MODEL] * SCORE_BINS).astype(int)
    return Tally(
        counts,
        Counter(np.minimum(bins, SCORE_BINS - 1).tolist()),
        {
            name
            for name, found in zip(batch.fields, extract.present, strict=False)
            if name and found
        },
        [
            (batch.shard, batch.first_row + row, CAUSES[extract.verdicts[row]])
            for row in bad[:BAD_ROWS_KEPT].tolist()
        ],
    )


def _distinct(ascending: Any) -> int:
    return int(np.count_nonzero(ascending[1:] != ascending[:-1])) + bool(len(ascending))


def _least_certain(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: change[:3])[:DOUBTFUL_KEPT]
