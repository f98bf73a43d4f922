"""Reading a Parquet shard's text in batches of about equal size, whatever its row groups."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import IO, Any

import numpy as np

from hebspace_cli.columns.spans import ROW_BYTES
from hebspace_cli.edits import Splices
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.compression import Compressor, seekable
from hebspace_cli.shards.formats.arrow.cells import Cells, ColumnarSource
from hebspace_cli.shards.formats.batches import Batch, Extract, Input, Reading
from hebspace_cli.shards.formats.parquet.encodings import PREFIX
from hebspace_cli.shards.formats.parquet.footer import (
    Ranges,
    categorical_names,
    columns_of,
    damage_explained,
    read_footer,
)
from hebspace_cli.shards.formats.parquet.layout import Chunk, File, Group
from hebspace_cli.shards.formats.parquet.pages import ColumnReader, Page
from hebspace_cli.shards.formats.parquet.rewriting import new_page
from hebspace_cli.shards.formats.parquet.thrift import Struct
from hebspace_cli.shards.formats.parquet.writer import ParquetWriter, Rewritten
from hebspace_cli.text.batch import BATCH_BYTES, Texts

MOST_ROWS = BATCH_BYTES // ROW_BYTES
Part = tuple[
    int, int, Page
]  # a column's index, the row that the part's first new row gets, the part


class ParquetSource(ColumnarSource):
    def __init__(self, file: IO[bytes], given: Input, reading: Reading) -> None:
        self._file = Ranges(seekable(file, given.source))
        self._is_copy = self._file.file is not file
        with damage_explained():
            self._footer = read_footer(self._file)
            self._groups = self._footer.get(File.GROUPS, [])
            self.group_rows: list[int] = [group[Group.ROWS] for group in self._groups]
            self._columns = columns_of(self._footer)
            if sum(self.group_rows) != self._footer[File.ROWS] or any(
                len(group[Group.CHUNKS]) != len(self._columns) for group in self._groups
            ):
                raise ValueError("its row groups disagree with its footer")
            self._categorical = categorical_names(self._footer) & set(reading.fields)
        super().__init__(given, reading, [c.name for c in self._columns if c.holds != "other"])
        self._readers = {
            index: ColumnReader(self._file, column, column.name in self._categorical)
            for index, column in enumerate(self._columns)
            if column.holds == "text" and column.name in self.fields
        }
        self._by = reading.by

    def writer(self, output: Compressor) -> ParquetWriter:
        assert self._given.find
        texts = list(self._readers), self._categorical
        return ParquetWriter(self._reopened(), self._footer, *texts, self._given.find, output)

    @contextmanager
    def _reopened(self) -> Iterator[Ranges]:
        """The input is closed once its text is read, while the writer still copies from it."""
        if self._is_copy:
            yield self._file
        else:
            with storage.open_input(self._given.source) as file:
                yield Ranges(file)

    def batches(self, groups: Iterable[int] | None = None) -> Iterator[Batch]:
        """Of all row groups, or of those chosen. No batch spans two."""
        before = [0, *accumulate(self.group_rows)]
        with damage_explained():
            by = self._by_reader()
            for index in range(len(self._groups)) if groups is None else groups:
                done = before[index]
                for extract, rows, size in self._read_group(index, by):
                    yield Batch(
                        extract, done + 1, size, self._given.size * (done + rows) // before[-1]
                    )
                    done += rows

    def _by_reader(self) -> Any:
        names = [column.name for column in self._columns]
        if self._by not in names:
            return None
        from hebspace_cli.shards.formats.parquet.by_arrow import GroupReader

        return GroupReader(self._file, self._footer, names.index(self._by))

    def _read_group(self, index: int, by: Any) -> Iterator[tuple[Any, int, int]]:
        group, left = self._groups[index], self.group_rows[index]
        if not left:
            return
        for column, reader in self._readers.items():
            reader.start(group[Group.CHUNKS][column][Chunk.DETAILS])
        if by:
            by.start(index)
        while left:
            rows = min((r.reach for r in self._readers.values()), default=min(left, MOST_ROWS))
            left -= rows
            parts = [
                (column, rows if later else 0, page)
                for column, reader in (self._readers.items() if rows else ())
                for later, page in enumerate(reader.take(rows))
            ]
            if (
                not rows
                or left < 0
                or any(bool(r.reach) != bool(left) for r in self._readers.values())
            ):
                raise ValueError(f"row group {index + 1} lacks rows, or has too many")
            names = by.read(rows) if by else Texts.of([""] * rows) if self._by else None
            size = sum(
                len(page.values.data) + ROW_BYTES * len(page.definitions) for *_, page in parts
            )
            yield partial(self._rows, parts, rows, names, group, not left), rows, size

    def _rows(
        self, parts: list[Part], rows: int, names: Texts | None, group: Struct, last: bool
    ) -> Extract:
        def rebuild(splices: list[Splices]) -> Rewritten:
            pages = []
            for (index, _, page), own in zip(parts, splices, strict=True):
                details = group[Group.CHUNKS][index][Chunk.DETAILS]
                pages.append((index, new_page(page, own, self._columns[index], details)))
            return Rewritten(pages, group if last else None)

        return self._extract([self._cells(*part) for part in parts], rows, names, rebuild)

    def _cells(self, index: int, first_row: int, page: Page) -> Cells:
        column, offsets = self._columns[index], page.values.offsets
        rows = np.cumsum(page.repetitions == 0)[page.definitions == column.definition]
        spans = page.values.data, offsets[:-1] + PREFIX, offsets[1:]
        return Cells(self.fields.index(column.name), rows + (first_row - 1), *spans)
