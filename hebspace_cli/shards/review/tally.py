"""Counts that merge: batches into a shard, and shards into a run.

Every collection here is capped, so memory does not grow with the corpus.
"""

import heapq
from collections.abc import Mapping
from operator import attrgetter, itemgetter
from typing import TypeVar

from msgspec import Struct, field

from hebspace_cli.edits import MODEL, SOURCES
from hebspace_cli.shards.review.changes import Change

TOTALS = ("rows", "rows_changed", "rows_without_text", "bad_rows", "text_bytes", "words")
# Spaces by what happens to them, then every edit by its source.
COUNTS = (*TOTALS, "inserted", "removed", *SOURCES)
SCORE_BINS = 1000

BAD_ROWS_KEPT = 1000
DOUBTFUL_KEPT = 100
SAMPLE_KEPT = 30  # of each rule
FREQUENT_KEPT = 2000
GROUPS_KEPT = 20_000  # which a scan's default sample cannot exceed
OTHER_GROUPS = "(all others)"
WORDS_PER_SPACE = 100  # when groups compete for room, what a missing space counts for

Key = TypeVar("Key")


class Group(Struct):
    """The rows of one shard, or of one value of `--by`."""

    rows: int = 0
    words: int = 0
    inserted: int = 0
    removed: int = 0
    changed: int = 0  # this and the next two count rows
    reversed: int = 0
    wrong_encoding: int = 0
    makers: dict[str, int] = field(default_factory=dict)  # edits by rule, and the model's

    def add(self, other: "Group") -> None:
        self.rows += other.rows
        self.words += other.words
        self.inserted += other.inserted
        self.removed += other.removed
        self.changed += other.changed
        self.reversed += other.reversed
        self.wrong_encoding += other.wrong_encoding
        _add_counts(self.makers, other.makers)


class Tally(Struct):
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    rules: dict[str, int] = field(default_factory=dict)  # applied edits
    scores: dict[int, int] = field(default_factory=dict)  # the model's applied splits, by bin
    fields: set[str] = field(default_factory=set)  # those that some row has
    bad_rows: list[tuple[str, int, str]] = field(default_factory=list)  # shard, row, cause
    # Only for a report, a scan or --by:
    groups: dict[str, Group] = field(default_factory=dict)
    # Only for a report:
    logits: dict[int, int] = field(default_factory=dict)  # `scores` in other bins
    frequent: dict[str, int] = field(default_factory=dict)  # by maker, sign and two words
    doubtful: list[Change] = field(default_factory=list)
    samples: dict[str, list[Change]] = field(default_factory=dict)  # by maker

    @property
    def refused(self) -> int:
        return sum(self.counts[source] for source in SOURCES[MODEL + 1 :])

    def add(self, other: "Tally") -> None:
        _add_counts(self.counts, other.counts)
        _add_counts(self.rules, other.rules)
        _add_counts(self.scores, other.scores)
        _add_counts(self.logits, other.logits)
        _add_counts(self.frequent, other.frequent)
        self.fields |= other.fields
        self.bad_rows += other.bad_rows[: BAD_ROWS_KEPT - len(self.bad_rows)]
        for name, group in other.groups.items():
            (self.groups.get(name) or self.groups.setdefault(name, Group())).add(group)
        if other.doubtful:
            self.doubtful = _least_certain(self.doubtful + other.doubtful)
        for maker, changes in other.samples.items():
            both = self.samples.get(maker, []) + changes
            self.samples[maker] = sorted(both, key=attrgetter("ticket"))[:SAMPLE_KEPT]
        if len(self.frequent) > 10 * FREQUENT_KEPT:
            self._trim_frequent()
        if len(self.groups) > 2 * GROUPS_KEPT:
            self._trim_groups()

    def trim(self) -> None:
        """Cut the collections to their caps, which they may pass while they grow."""
        if len(self.frequent) > FREQUENT_KEPT:
            self._trim_frequent()
        if len(self.groups) > GROUPS_KEPT:
            self._trim_groups()

    def _trim_frequent(self) -> None:
        self.frequent = dict(heapq.nlargest(FREQUENT_KEPT, self.frequent.items(), itemgetter(1)))

    def _trim_groups(self) -> None:
        others = self.groups.pop(OTHER_GROUPS, None) or Group()
        ranked = sorted(
            self.groups.items(), key=lambda g: -g[1].words - WORDS_PER_SPACE * g[1].inserted
        )
        for _, group in ranked[GROUPS_KEPT:]:
            others.add(group)
        self.groups = {**dict(ranked[:GROUPS_KEPT]), OTHER_GROUPS: others}

    def all_groups(self) -> Group:
        whole = Group()
        for group in self.groups.values():
            whole.add(group)
        return whole


def _least_certain(changes: list[Change]) -> list[Change]:
    """One for each pair of words, since a menu that repeats would fill the list."""
    first: dict[tuple[str, str], Change] = {}
    for change in sorted(changes):
        first.setdefault((change.before.rpartition(" ")[2], change.after.partition(" ")[0]), change)
    return list(first.values())[:DOUBTFUL_KEPT]


def _add_counts(counts: dict[Key, int], more: Mapping[Key, int]) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + count
