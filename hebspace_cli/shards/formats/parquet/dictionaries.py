"""A dictionary that the output keeps."""

import hashlib
from itertools import pairwise
from typing import IO

import numpy as np

from hebspace_cli.columns.spans import Find, batch_bounds, find_splices, merged
from hebspace_cli.edits import Splices
from hebspace_cli.shards.formats.parquet.encodings import PREFIX, Numbers, picked, run_of, spliced
from hebspace_cli.text.batch import Bytes, Texts


class Dictionary:
    """Gathers its entries' splices from the rows that use them, so that none is fixed twice."""

    def __init__(self, entries: Texts, codec: int) -> None:
        # Row groups of a categorical column mostly have one dictionary, and then share this.
        self.identity = hashlib.sha256(entries.data.data).digest(), codec
        self._offsets = entries.offsets
        self._entries: Texts | None = entries
        self._seen = np.zeros(len(entries), np.bool_)
        self._changed = np.zeros(len(entries), np.bool_)
        self._splices: list[Splices] = []

    def locate(self, values: Texts, indices: Numbers, splices: Splices) -> Splices:
        """Splices of values that were picked by `indices`, as splices of the entries."""
        owners = values.rows_at(splices.starts)
        shift = self._offsets[indices[owners]] - values.offsets[owners]
        starts, first = np.unique(splices.starts + shift, return_index=True)
        return Splices(starts, (splices.ends + shift)[first])

    def note(self, indices: Numbers, splices: Splices) -> None:
        # An entry may have been seen unchanged, in a row that another field made bad.
        owners = np.searchsorted(self._offsets, splices.starts, "right") - 1
        new = ~self._changed[owners]
        if new.any():
            self._splices.append(Splices(splices.starts[new], splices.ends[new]))
        self._seen[indices] = self._changed[owners] = True

    def settle(self, find: Find, scratch: IO[bytes]) -> tuple[Texts, Numbers | None]:
        """The fixed entries and, if some have become equal and were merged, each one's new index.

        Unused entries are fixed too: readers take them for the column's categories.
        """
        assert self._entries is not None
        unseen = np.flatnonzero(~self._seen)
        spans = self._offsets[unseen] + PREFIX, self._offsets[unseen + 1]
        splices = merged([*self._splices, find_splices(self._entries.data, *spans, find)])
        self._changed[:] = True
        # By way of `scratch`, so that memory never holds a large dictionary twice.
        for first, last in batch_bounds(np.diff(self._offsets)):
            scratch.write(_fixed_run(self._entries, first, last, splices).data)
        self._entries, offsets = None, splices.shift(self._offsets)
        scratch.seek(0)
        fixed = Texts(np.frombuffer(scratch.read(offsets[-1]), np.uint8), offsets)
        if not len(splices.starts):
            return fixed, None
        data, bounds = fixed.data.data, fixed.offsets.tolist()
        places: dict[bytes, int] = {}
        digests = (hashlib.sha256(data[a:b]).digest() for a, b in pairwise(bounds))
        codes = np.array([places.setdefault(digest, len(places)) for digest in digests], np.uint32)
        if len(places) == len(fixed):
            return fixed, None
        return picked(fixed, np.unique(codes, return_index=True)[1]), codes


def _fixed_run(entries: Texts, first: int, last: int, splices: Splices) -> Bytes:
    start, end = entries.offsets[first], entries.offsets[last]
    own = slice(*np.searchsorted(splices.starts, [start, end]))
    moved = Splices(splices.starts[own] - start, splices.ends[own] - start)
    return spliced(run_of(entries, first, last), moved).data
