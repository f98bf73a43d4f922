"""A batch's edits as people and logs see them: by row and field, and in context."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hebspace_cli.edits import MODEL, SOURCES, Edits
from hebspace_cli.shards.formats.batches import Extract
from hebspace_cli.text.batch import Ints

CONTEXT_BYTES = 72
# Controls, line separators, direction overrides and isolates, and lone surrogates.
UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Change(NamedTuple):
    """An edit with the text on either side. Changes sort from the least certain."""

    score: float
    shard: str
    row: int
    field: str | None
    source: str
    before: str
    after: str


def visible(text: str) -> str:
    """Corpus text that cannot move a cursor, reorder its surroundings or fail to encode."""
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


@dataclass(frozen=True)
class BatchEdits:
    shard: str
    first_row: int
    fields: Sequence[str | None]
    extract: Extract
    edits: Edits

    def log(self) -> bytes:
        """A line of JSON for each edit, refused ones too."""
        extract, edits = self.extract, self.edits
        if not len(edits.positions):
            return b""
        texts = extract.texts.rows_at(edits.positions)
        shard, fields = _as_json(self.shard), [_as_json(field) for field in self.fields]
        endings = [
            f'"source": "{source}", "applied": {json.dumps(index <= MODEL)}}}\n'
            for index, source in enumerate(SOURCES)
        ]
        columns = (
            extract.rows[texts] + self.first_row,
            extract.fields[texts],
            self._items()[texts],
            extract.texts.characters_before(edits.positions),
            edits.scores,
            edits.sources,
        )
        lines = (
            f'{{"shard": {shard}, "row": {row}, "field": {fields[field]}, "item": {item}, '
            f'"offset": {offset}, "score": {score:.4f}, {endings[source]}'
            for row, field, item, offset, score, source in zip(
                *(column.tolist() for column in columns), strict=True
            )
        )
        return "".join(lines).encode()

    def _items(self) -> Ints:
        """For each text, how many came before it in the same field of its row."""
        cells = self.extract.rows * len(self.fields) + self.extract.fields
        order = np.argsort(cells, kind="stable")
        items = np.empty_like(order)
        items[order] = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
        return items

    def changes(self) -> Iterator[Change]:
        """The applied edits, in order."""
        extract, edits, texts = self.extract, self.edits, self.extract.texts
        positions = edits.insertions
        found = texts.rows_at(positions)
        starts = np.maximum(texts.offsets[found], positions - CONTEXT_BYTES)
        ends = np.minimum(texts.offsets[found + 1], positions + CONTEXT_BYTES)
        for _ in range(3):  # move each cut off the middle of a character
            starts += texts.data[starts] & 0xC0 == 0x80
            ends -= (ends < len(texts.data)) & (texts.data.take(ends, mode="clip") & 0xC0 == 0x80)
        columns = (
            edits.scores[edits.applied],
            extract.rows[found] + self.first_row,
            extract.fields[found],
            edits.sources[edits.applied],
            starts,
            positions,
            ends,
        )
        for score, row, field, source, start, at, end in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            context = texts.decode(start, at), texts.decode(at, end)
            place = self.shard, row, self.fields[field]
            yield Change(round(score, 4), *place, SOURCES[source], *context)


def _as_json(name: str | None) -> str:
    # Hebrew names stay readable; a name that is not UTF-8 gets escapes.
    return json.dumps(name, ensure_ascii=bool(name and UNPRINTABLE.search(name)))
