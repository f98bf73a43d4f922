"""A batch's edits as people and logs see them: by row and field, and in context."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hebspace_cli.edits import MODEL, SOURCES, Edits
from hebspace_cli.shards.formats.batches import Extract
from hebspace_cli.shards.review.chance import lottery
from hebspace_cli.text.batch import Ints

CONTEXT_BYTES = 72
# Controls, line separators, direction overrides and isolates, and lone surrogates.
UNPRINTABLE = "[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


class Change(NamedTuple):
    """An edit with the text on either side. Changes sort from the least certain."""

    score: float
    ticket: float  # the changes with the lowest tickets are a uniform random sample
    place: str
    field: str | None
    rule: str | None  # None for the model
    removes: bool
    before: str
    after: str

    @property
    def maker(self) -> str:
        return self.rule or SOURCES[MODEL]


def visible(text: str) -> str:
    """Corpus text that cannot move a cursor, reorder its surroundings or fail to encode."""
    if text.isprintable():
        return text
    return re.sub(UNPRINTABLE, lambda found: found[0].encode("unicode_escape").decode(), text)


class BatchEdits(NamedTuple):
    shard: str
    numbering: int | Ints  # the first row's number in the shard, or each row's
    fields: Sequence[str | None]
    extract: Extract
    edits: Edits
    in_bytes: bool = False  # the numbers are byte offsets, since nothing counted the lines

    def numbers(self, rows: Ints) -> Ints:
        return rows + self.numbering if isinstance(self.numbering, int) else self.numbering[rows]

    def log(self, removals: bool) -> bytes:
        """A line of JSON for each edit, refused ones too. With `removals`, each says if it is."""
        extract, edits = self.extract, self.edits
        if not len(edits.positions):
            return b""
        texts = extract.texts.rows_at(edits.positions)
        shard, fields = as_json(self.shard), [as_json(field) for field in self.fields]
        sources = [
            f'"source": "{source}", "applied": {"true" if index <= MODEL else "false"}'
            for index, source in enumerate(SOURCES)
        ]
        rules = [f'"{name}"' if name else "null" for name in edits.rule_names]
        ends = (', "removes": false}\n', ', "removes": true}\n') if removals else ("}\n",)
        columns = (
            self.numbers(extract.rows[texts]),
            extract.fields[texts],
            self._items()[texts],
            extract.texts.characters_before(edits.positions),
            edits.scores,
            edits.sources,
            edits.rules,
            edits.removes,
        )
        lines = (
            f'{{"shard": {shard}, "row": {row}, "field": {fields[field]}, "item": {item}, '
            f'"offset": {offset}, "score": {score:.4f}, {sources[source]}, '
            f'"rule": {rules[rule]}{ends[removes]}'
            for row, field, item, offset, score, source, rule, removes in zip(
                *(column.tolist() for column in columns), strict=True
            )
        )
        return "".join(lines).encode()

    def _items(self) -> Ints:
        """For each text, how many came before it in the same field of its row."""
        cells = self.extract.rows * len(self.fields) + self.extract.fields
        order = np.argsort(cells, kind="stable")
        items = np.empty_like(order)
        items[order] = _places_among_equals(cells[order])
        return items

    def changes(self) -> Iterator[Change]:
        """The applied edits, in order."""
        extract, texts = self.extract, self.extract.texts
        edits = self.edits.where(self.edits.applied)
        found = texts.rows_at(edits.positions)
        starts = np.maximum(texts.offsets[found], edits.positions - CONTEXT_BYTES)
        ends = np.minimum(texts.offsets[found + 1], edits.positions + CONTEXT_BYTES)
        for _ in range(3):  # move each cut off the middle of a character
            starts += texts.data[starts] & 0xC0 == 0x80
            ends -= (ends < len(texts.data)) & (texts.data.take(ends, mode="clip") & 0xC0 == 0x80)
        rows = self.numbers(extract.rows[found])
        salt = zlib.crc32(self.shard.encode("utf-8", "surrogatepass"))
        shard = f"{self.shard}, byte " if self.in_bytes else f"{self.shard}:"
        columns = (
            edits.scores,
            lottery(_places_among_equals(rows), salt, rows),
            rows,
            extract.fields[found],
            edits.rules,
            edits.removes,
            starts,
            edits.positions,
            ends,
        )
        for score, ticket, row, field, rule, removes, start, at, end in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            place = f"{shard}{row}", self.fields[field]
            context = texts.decode(start, at), texts.decode(at + removes, end)
            yield Change(round(score, 4), ticket, *place, edits.rule_names[rule], removes, *context)


def _places_among_equals(ascending: Ints) -> Ints:
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def as_json(name: str | None) -> str:
    # Hebrew names stay readable; a name that is not UTF-8 gets escapes.
    return json.dumps(name, ensure_ascii=bool(name and visible(name) != name))
