"""Reading a text column page by page, and cutting its pages into batches of rows.

Arrow's reader counts in rows and cannot tell how long they will be. Here every length is known
before a value is copied, so no batch is too large.
"""

import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hebspace_cli.columns.spans import ROW_BYTES, batch_bounds
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.parquet.dictionaries import Dictionary
from hebspace_cli.shards.formats.parquet.encodings import (
    Numbers,
    decompress,
    picked,
    read_numbers,
    read_plain,
)
from hebspace_cli.shards.formats.parquet.footer import Column, Ranges, chunk_start
from hebspace_cli.shards.formats.parquet.layout import (
    DATA_PAGE,
    DATA_PAGE_V2,
    DICTIONARY_PAGE,
    PLAIN,
    PLAIN_DICTIONARY,
    RLE,
    RLE_DICTIONARY,
    UNCOMPRESSED,
    Data,
    DataV2,
    Details,
    Header,
)
from hebspace_cli.shards.formats.parquet.thrift import Struct
from hebspace_cli.text.batch import Bytes, Texts


@dataclass(frozen=True)
class Page:
    """A page, or a part of one. Each value, null or empty list has a slot in the levels."""

    repetitions: Numbers  # 0 where a row starts
    definitions: Numbers  # the column's highest where there is a value
    values: Texts  # framed; in a whole page, those that `indices` choose from
    indices: Numbers
    checked: bool  # whether it has a checksum
    encoding: int = PLAIN  # the one to write; any other keeps `dictionary`, indexed in `width` bits
    dictionary: Dictionary | None = None
    width: int = 0


class ColumnReader:
    """One text column, through one row group after another."""

    def __init__(self, file: Ranges, column: Column, is_categorical: bool) -> None:
        self.column, self._file, self._is_categorical = column, file, is_categorical
        self._dictionary: Dictionary | None = None

    def start(self, details: Struct) -> None:
        self.codec = details[Details.CODEC]
        self._pages = self._read_chunk(details)
        if self._turn():
            raise ValueError("a row group starts within a row")

    @property
    def reach(self) -> int:
        """How many rows make the next batch; 0 at the row group's end."""
        return self._stops[0] - self._row if self._stops else 0

    def take(self, rows: int) -> list[Page]:
        """At most `reach` rows. A second part is the rest of the last row, from the next page."""
        parts = [self._part(self._starts[self._row], self._starts[self._row + rows])]
        self._row += rows
        if self._row == self._stops[0]:
            self._stops.popleft()
        return parts if self._stops else parts + self._turn()

    def _turn(self) -> list[Page]:
        """Go to the next page in which a row starts, and return what comes before that row."""
        rest = []
        self._stops: deque[int] = deque()
        while not self._stops:
            self._page = None  # it may be large
            if (page := next(self._pages, None)) is None:
                break
            self._page, self._row = page, 0
            self._starts = np.append(np.flatnonzero(page.repetitions == 0), len(page.repetitions))
            self._before = np.append(0, np.cumsum(page.definitions == self.column.definition))
            sizes = np.append(0, np.cumsum(np.diff(page.values.offsets)[page.indices]))
            weights = sizes[self._before[self._starts]] + ROW_BYTES * self._starts
            self._stops.extend(stop for _, stop in batch_bounds(np.diff(weights) - ROW_BYTES))
            if self._starts[0]:
                rest.append(self._part(0, self._starts[0]))
            del page
        return rest

    def _part(self, start: int, stop: int) -> Page:
        assert self._page
        indices = self._page.indices[self._before[start] : self._before[stop]]
        return replace(
            self._page,
            repetitions=self._page.repetitions[start:stop],
            definitions=self._page.definitions[start:stop],
            values=picked(self._page.values, indices),
            indices=indices,
        )

    def _read_chunk(self, details: Struct) -> Iterator[Page]:
        at, left = chunk_start(details), details[Details.VALUES]
        listing: tuple[Struct, int] | None = None  # the dictionary page's header and start
        entries = kept = None
        while left > 0:
            header, size = self._file.struct(at)
            start, at = at + size, at + size + abs(header[Header.SIZE])
            if header[Header.TYPE] == DICTIONARY_PAGE:
                listing = header, start
            if header[Header.TYPE] not in (DATA_PAGE, DATA_PAGE_V2):
                continue
            if own := header.get(Header.DATA):
                count, encoding = own[Data.VALUES], own[Data.ENCODING]
            else:
                own = header[Header.DATA_V2]
                count, encoding = own[DataV2.VALUES], own[DataV2.ENCODING]
            if not 0 <= count <= left:
                raise ValueError("a page has more values than its column")
            if encoding not in (PLAIN_DICTIONARY, RLE_DICTIONARY):
                entries = None  # the writer gave it up, so it is large
            elif entries is None and listing:
                entries, kept = self._read_dictionary(*listing, details[Details.VALUES])
            left -= count
            if count:
                yield self._data_page(header, start, count, encoding, entries, kept)

    def _read_dictionary(
        self, header: Struct, start: int, uses: int
    ) -> tuple[Texts, Dictionary | None]:
        """Its entries and, if the output keeps it, what fixes them."""
        entries = read_plain(self._body(header, start), header[Header.DICTIONARY][Data.VALUES])
        # Writers try a dictionary on every column. Where it saves little it is dropped, since
        # plain pages can be compressed by all the workers.
        if not self._is_categorical and 2 * len(entries) > uses:
            return entries, None
        found = Dictionary(entries, self.codec)
        if self._dictionary is None or self._dictionary.identity != found.identity:
            self._dictionary = found
        return entries, self._dictionary

    def _stored(self, header: Struct, start: int) -> bytes:
        stored = self._file.read(start, header[Header.SIZE])
        if Header.CHECKSUM in header and header[Header.CHECKSUM] % 2**32 != zlib.crc32(stored):
            raise ValueError("a page fails its checksum")
        return stored

    def _body(self, header: Struct, start: int) -> Bytes:
        return decompress(self._stored(header, start), header[Header.RAW_SIZE], self.codec)

    def _data_page(
        self,
        header: Struct,
        start: int,
        count: int,
        encoding: int,
        entries: Texts | None,
        kept: Dictionary | None,
    ) -> Page:
        split = self._split if header[Header.TYPE] == DATA_PAGE else self._split_v2
        repeated, defined, data = split(header, start)
        repetitions = read_numbers(repeated, self.column.repetition.bit_length(), count)
        definitions = read_numbers(defined, self.column.definition.bit_length(), count)
        present = int(np.count_nonzero(definitions == self.column.definition))
        levels, checked = (repetitions, definitions), Header.CHECKSUM in header
        if entries is not None:
            width = int(data[0]) if len(data) else 0
            indices = read_numbers(data[1:], width, present)
            if present and indices.max() >= len(entries):
                raise ValueError("a page points past its dictionary")
            return Page(
                *levels, entries, indices, checked, encoding if kept else PLAIN, kept, width
            )
        if encoding == PLAIN or not present:
            values = read_plain(data, present)
        else:
            from hebspace_cli.shards.formats.parquet.by_arrow import read_encoded

            values = read_encoded(data, present, encoding)
        return Page(*levels, values, np.arange(present, dtype=np.uint32), checked)

    def _split(self, header: Struct, start: int) -> tuple[Bytes, Bytes, Bytes]:
        """Repetition levels, definition levels and values."""
        own, data = header[Header.DATA], self._body(header, start)

        def levels(highest: int, encoding: int) -> Bytes:
            nonlocal data
            if highest and own[encoding] != RLE:
                raise Unreadable("its levels are in Parquet's earliest encoding; write it again")
            end = 4 + int.from_bytes(data[:4].data, "little") if highest else 0
            found, data = data[4:end], data[end:]
            return found

        repeated = levels(self.column.repetition, Data.REPETITION_ENCODING)
        defined = levels(self.column.definition, Data.DEFINITION_ENCODING)
        return repeated, defined, data

    def _split_v2(self, header: Struct, start: int) -> tuple[Bytes, Bytes, Bytes]:
        own, stored = header[Header.DATA_V2], np.frombuffer(self._stored(header, start), np.uint8)
        middle = own[DataV2.REPETITIONS_SIZE]
        end = middle + own[DataV2.DEFINITIONS_SIZE]
        codec = self.codec if own.get(DataV2.IS_COMPRESSED, True) else UNCOMPRESSED
        data = decompress(stored[end:], header[Header.RAW_SIZE] - end, codec)
        return stored[:middle], stored[middle:end], data
