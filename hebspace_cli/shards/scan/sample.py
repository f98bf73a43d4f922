"""The second stage of sampling: a fixed number of the rows that were read.

Each row gets a random ticket, scaled by its chance of having been read, and the lowest tickets
win. Every row of the input then has the same chance, so the sample's counts need no weights.
"""

import pickle
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from hebspace_cli.shards.formats.batches import BLANK, Extract
from hebspace_cli.shards.review.chance import Chances, lottery
from hebspace_cli.shards.scan.clusters import Drawn
from hebspace_cli.text.batch import Flags, Ints, Texts

ROW_BYTES = 32  # besides its text


def rows_to_read(sample: int) -> int:
    """More than the sample, since how many the first stage draws is a matter of chance too."""
    return sample * 6 // 5 + 500


class Entrants(NamedTuple):
    """Rows of one shard that are in the sample unless lower tickets come."""

    shard: int
    fields: Sequence[str | None]
    extract: Extract
    tickets: Chances
    places: Ints
    clusters: Ints
    chance: float  # of having been read
    in_window: bool

    @classmethod
    def of(
        cls, shard: int, fields: Sequence[str | None], extract: Extract, batch: Drawn, seed: int
    ) -> "Entrants":
        numbers = batch.first_row + np.arange(len(extract.verdicts))
        tickets = lottery(numbers, seed, shard) * batch.chance
        tickets[extract.verdicts == BLANK] = 1
        in_window = batch.places is not None
        places = numbers if batch.places is None else batch.places
        clusters = np.broadcast_to(batch.clusters, len(numbers))
        return cls(shard, fields, extract, tickets, places, clusters, batch.chance, in_window)

    def size(self, bar: float) -> int:
        """About how many bytes those below `bar` hold."""
        return int(
            (len(self.extract.texts.data) + ROW_BYTES * len(self.tickets))
            * np.mean(self.tickets < bar)
        )

    def below(self, bar: float) -> "Entrants":
        old, kept = self.extract, self.tickets < bar
        texts = kept[old.rows]
        extract = Extract(
            _take(old.texts, texts),
            (np.cumsum(kept) - 1)[old.rows[texts]],
            old.fields[texts],
            old.verdicts[kept],
            old.present,
            _no_corpus,
            None if old.groups is None else _take(old.groups, kept),
        )
        rows = {name: getattr(self, name)[kept] for name in ("tickets", "places", "clusters")}
        return self._replace(extract=extract, **rows)


class Sample:
    """Only the tickets stay in memory; the rows wait in `spool`."""

    def __init__(self, size: int, lowest_chance: float, spool: IO[bytes]) -> None:
        self._size, self._spool = size, spool
        self._tickets: list[Chances] = []
        self._count = self._parts = 0
        self.bar = lowest_chance  # what a ticket must be below; in the end, each row's chance

    def add(self, entrants: Entrants) -> None:
        if len(entrants.tickets):
            pickle.dump(entrants, self._spool, pickle.HIGHEST_PROTOCOL)
            self._tickets.append(entrants.tickets)
            self._count, self._parts = self._count + len(entrants.tickets), self._parts + 1
            if self._count > self._size * 5 // 4:
                self._lower_bar()

    def _lower_bar(self) -> None:
        tickets = np.concatenate([[], *self._tickets])
        if len(tickets) > self._size:
            self.bar = min(self.bar, float(np.partition(tickets, self._size)[self._size]))
        self._tickets = [tickets[tickets < self.bar]]
        self._count = len(self._tickets[0])

    def close(self) -> Iterator[Entrants]:
        """Settle the bar, and give back what was added, in order. Some of it is above the bar."""
        self._lower_bar()
        self._spool.seek(0)
        return (pickle.load(self._spool) for _ in range(self._parts))


def _no_corpus(_splices: Any) -> None:
    """A scan writes none."""


def _take(texts: Texts, chosen: Flags) -> Texts:
    if chosen.all():
        return texts
    # Runs of chosen texts are copied whole.
    edges = texts.offsets[np.flatnonzero(np.diff(chosen, prepend=False, append=False))].tolist()
    runs = [texts.data[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    offsets = np.append(0, np.cumsum(np.diff(texts.offsets)[chosen]))
    return Texts(np.concatenate([texts.data[:0], *runs]), offsets)
