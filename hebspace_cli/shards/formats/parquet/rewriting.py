"""A text column's new chunk: the workers make its pages, and the writer collects them."""

import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

import numpy as np

from hebspace_cli.columns.spans import Find
from hebspace_cli.edits import Splices
from hebspace_cli.shards.files.failures import scratch_errors
from hebspace_cli.shards.formats.parquet import encodings
from hebspace_cli.shards.formats.parquet.dictionaries import Dictionary
from hebspace_cli.shards.formats.parquet.encodings import Numbers, levels_bytes
from hebspace_cli.shards.formats.parquet.footer import Column
from hebspace_cli.shards.formats.parquet.layout import (
    DATA_PAGE,
    DICTIONARY_PAGE,
    HADOOP_LZ4,
    LZ4_RAW,
    PLAIN,
    PLAIN_DICTIONARY,
    RLE,
    Chunk,
    Details,
    Location,
    PageCount,
    Statistics,
)
from hebspace_cli.shards.formats.parquet.pages import Page
from hebspace_cli.shards.formats.parquet.thrift import Struct

HELD_BYTES = 8 << 20  # of a chunk, before it waits on disk
LONGEST_EXTREME = 4096  # bytes; as in Arrow, a longer least or greatest value is left out
KEPT_DETAILS = (Details.TYPE, Details.PATH, Details.VALUES, Details.METADATA)


class Shape(NamedTuple):
    """What is remembered of a new page while its bytes wait."""

    slots: int
    nulls: int
    rows: int
    starts_row: bool
    encoding: int
    width: int
    checked: bool
    sizes: tuple[int, int]  # of its two parts
    raw_size: int  # of the second


class NewPage(NamedTuple):
    shape: Shape
    # Header and body; or levels and bare indices, as a dictionary's entries may yet be merged.
    parts: Sequence[Any]
    extremes: list[bytes]
    used: tuple[Dictionary, Numbers, Splices] | None


def new_page(page: Page, splices: Splices, column: Column, details: Struct) -> NewPage:
    levels = levels_bytes(page.repetitions, column.repetition)
    levels += levels_bytes(page.definitions, column.definition)
    slots, fixed = len(page.definitions), encodings.spliced(page.values, splices)
    used, raw_size = None, 0
    parts: Sequence[Any]
    if page.dictionary:
        parts = levels, page.indices.tobytes()
        located = page.dictionary.locate(page.values, page.indices, splices)
        used = page.dictionary, page.indices, located
    else:
        body = np.concatenate([np.frombuffer(levels, np.uint8), fixed.data]).data  # without the GIL
        raw_size = len(body)
        parts = encodings.page_bytes(
            DATA_PAGE, body, slots, PLAIN, details[Details.CODEC], page.checked
        )
    shape = Shape(
        slots,
        slots - len(fixed),
        int(np.count_nonzero(page.repetitions == 0)),
        not page.repetitions[0],
        page.encoding,
        max(page.width, 1),
        page.checked,
        (len(parts[0]), len(parts[1])),
        raw_size,
    )
    bounded = details.get(Details.STATISTICS, {}).keys() & {Statistics.MIN, Statistics.MAX}
    return NewPage(
        shape, parts, encodings.extremes(fixed, LONGEST_EXTREME + 1) if bounded else [], used
    )


class TextChunks:
    """One text column's chunk in the row group at hand. It waits until the whole group is fixed."""

    def __init__(self, folder: str | None, find: Find) -> None:
        self._folder, self._find = folder, find
        self._spool = self._scratch()
        self._shapes: list[Shape] = []
        self._extremes: list[bytes] = []
        self._dictionary: Dictionary | None = None
        self._settled: tuple[Dictionary, Sequence[Any], int, Numbers | None] | None = None

    def _scratch(self) -> IO[bytes]:
        return tempfile.SpooledTemporaryFile(HELD_BYTES, dir=self._folder)

    def close(self) -> None:
        with suppress(OSError):  # a full disk has been reported already
            self._spool.close()

    def add(self, page: NewPage) -> None:
        with scratch_errors(self._folder):
            for part in page.parts:
                self._spool.write(part)
            self._spool.flush()
        self._shapes.append(page.shape)
        if found := self._extremes + page.extremes:
            self._extremes = [min(found), max(found)]
        if page.used:
            self._dictionary, indices, splices = page.used
            self._dictionary.note(indices, splices)

    def write(self, chunk: Struct, start: int, write: Callable[[Any], None]) -> Struct | None:
        """Write the pages at `start`, describe them in `chunk`, and return their offset index."""
        old = chunk[Chunk.DETAILS]
        codec = old[Details.CODEC]
        details = {name: old[name] for name in KEPT_DETAILS if name in old}
        kinds: Counter[tuple[int, int]] = Counter()
        at, raw_size, row, locations, codes = start, 0, 0, [], None

        def put(kind: int, encoding: int, parts: Sequence[Any], raw: int) -> None:
            nonlocal at, raw_size
            for part in parts:
                write(part)
            kinds[kind, encoding] += 1
            at, raw_size = at + sum(map(len, parts)), raw_size + len(parts[0]) + raw

        if self._dictionary:
            first = next(shape for shape in self._shapes if shape.encoding != PLAIN)
            encoding = PLAIN_DICTIONARY if first.encoding == PLAIN_DICTIONARY else PLAIN
            parts, raw, codes = self._dictionary_page(encoding, codec, first.checked)
            details[Details.DICTIONARY_OFFSET] = start
            put(DICTIONARY_PAGE, encoding, parts, raw)
        details[Details.DATA_OFFSET] = at
        self._spool.seek(0)
        for shape in self._shapes:
            parts, raw = [self._spool.read(size) for size in shape.sizes], shape.raw_size
            if shape.encoding != PLAIN:
                parts, raw = _index_page(shape, parts[0], parts[1], codes, codec)
            size = sum(map(len, parts))
            locations.append({Location.OFFSET: at, Location.SIZE: size, Location.FIRST_ROW: row})
            put(DATA_PAGE, shape.encoding, parts, raw)
            row += shape.rows
        details |= {
            Details.CODEC: LZ4_RAW if codec == HADOOP_LZ4 else codec,
            Details.SIZE: at - start,
            Details.RAW_SIZE: raw_size,
            Details.ENCODINGS: sorted({RLE, *(encoding for _, encoding in kinds)}),
            Details.PAGE_COUNTS: [
                {PageCount.TYPE: kind, PageCount.ENCODING: encoding, PageCount.COUNT: count}
                for (kind, encoding), count in kinds.items()
            ],
        }
        if Details.STATISTICS in old:
            details[Details.STATISTICS] = self._statistics()
        indexed = Chunk.OFFSET_INDEX in chunk and all(shape.starts_row for shape in self._shapes)
        offset = start if chunk.get(Chunk.OFFSET) else 0
        chunk.clear()
        chunk |= {Chunk.OFFSET: offset, Chunk.DETAILS: details}
        self._spool.seek(0)
        self._shapes, self._extremes, self._dictionary = [], [], None
        return {Location.ALL: locations} if indexed else None

    def _dictionary_page(
        self, encoding: int, codec: int, checked: bool
    ) -> tuple[Sequence[Any], int, Numbers | None]:
        assert self._dictionary
        if not self._settled or self._settled[0] is not self._dictionary:
            self._settled = None  # the last one may be large
            with scratch_errors(self._folder), self._scratch() as scratch:
                entries, codes = self._dictionary.settle(self._find, scratch)
            given = entries.data, len(entries), encoding, codec, checked
            parts = encodings.page_bytes(DICTIONARY_PAGE, *given)
            self._settled = self._dictionary, parts, len(entries.data), codes
        return self._settled[1:]

    def _statistics(self) -> Struct:
        found: Struct = {Statistics.NULLS: sum(shape.nulls for shape in self._shapes)}
        if self._extremes and max(map(len, self._extremes)) <= LONGEST_EXTREME:
            found[Statistics.MIN], found[Statistics.MAX] = self._extremes
            found[Statistics.MIN_IS_EXACT] = found[Statistics.MAX_IS_EXACT] = True
        return found


def _index_page(
    shape: Shape, levels: bytes, stored: bytes, codes: Numbers | None, codec: int
) -> tuple[Sequence[Any], int]:
    indices = np.frombuffer(stored, np.uint32)
    run = encodings.bit_packed(indices if codes is None else codes[indices], shape.width)
    body = b"".join([levels, bytes([shape.width]), run])
    given = body, shape.slots, shape.encoding, codec, shape.checked
    return encodings.page_bytes(DATA_PAGE, *given), len(body)
