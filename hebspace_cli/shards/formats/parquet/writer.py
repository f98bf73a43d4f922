"""Writing Parquet: new pages for the text, and every other column's bytes as they were."""

import base64
from collections.abc import Collection
from contextlib import AbstractContextManager, ExitStack
from itertools import takewhile
from typing import Any, NamedTuple

from hebspace_cli.columns.spans import Find
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.formats.arrow.messages import with_fixed_enums
from hebspace_cli.shards.formats.parquet.footer import (
    ARROW_SCHEMA,
    Ranges,
    chunk_start,
    damage_explained,
    ending,
    pair_of,
)
from hebspace_cli.shards.formats.parquet.layout import (
    MAGIC,
    Chunk,
    Details,
    File,
    Group,
    Location,
    Pair,
)
from hebspace_cli.shards.formats.parquet.rewriting import NewPage, TextChunks
from hebspace_cli.shards.formats.parquet.thrift import Struct, packed, read_struct
from hebspace_cli.text.batch import BATCH_BYTES

PAGE_OFFSETS = (Details.DATA_OFFSET, Details.INDEX_OFFSET, Details.DICTIONARY_OFFSET)


class Rewritten(NamedTuple):
    pages: list[tuple[int, NewPage]]  # each with its column's index
    ends: Struct | None  # the row group, if these are its last rows


class ParquetWriter:
    """Changes `footer` in place, a row group at a time, once that group has been read."""

    def __init__(
        self,
        source: AbstractContextManager[Ranges],
        footer: Struct,
        texts: Collection[int],
        categorical: Collection[str],
        find: Find,
        output: Compressor,
    ) -> None:
        self._footer, self._output = footer, output
        self._held, self._position = bytearray(MAGIC), len(MAGIC)
        self._groups: list[Struct] = []
        # For each chunk with an offset index: how far its pages moved, or its new index.
        self._indexes: list[tuple[Struct, int | Struct]] = []
        if categorical and (pair := pair_of(footer, ARROW_SCHEMA)):
            with damage_explained():
                schema = with_fixed_enums(base64.b64decode(pair[Pair.VALUE]), categorical, find)
            pair[Pair.VALUE] = base64.b64encode(schema)
        self._open = ExitStack()
        self._source = self._open.enter_context(source)
        self._texts = {index: TextChunks(output.draft.folder, find) for index in texts}
        for chunks in self._texts.values():
            self._open.callback(chunks.close)
        self._abandoned = False

    def write(self, spliced: Rewritten) -> None:
        for index, page in spliced.pages:
            self._texts[index].add(page)
        if spliced.ends:
            with damage_explained():
                self._write_group(spliced.ends)

    def _write_group(self, group: Struct) -> None:
        start, chunks = self._position, group[Group.CHUNKS]
        for index, chunk in enumerate(chunks):
            if index not in self._texts:
                self._copy_chunk(chunk)
            elif pages := self._texts[index].write(chunk, self._position, self._put):
                self._indexes.append((chunk, pages))
        group[Group.RAW_SIZE] = sum(chunk[Chunk.DETAILS][Details.RAW_SIZE] for chunk in chunks)
        group |= {Group.OFFSET: start, Group.SIZE: self._position - start}
        # New spaces change how text sorts.
        order = group.pop(Group.SORTING, ())
        if order := list(takewhile(lambda by: by[Group.SORTED_COLUMN] not in self._texts, order)):
            group[Group.SORTING] = order
        self._groups.append(group)

    def _copy_chunk(self, chunk: Struct) -> None:
        details = chunk[Chunk.DETAILS]
        start = chunk_start(details)
        moved = self._copy(start, details[Details.SIZE]) - start
        for name in filter(details.get, PAGE_OFFSETS):
            details[name] += moved
        if chunk.get(Chunk.OFFSET):
            chunk[Chunk.OFFSET] = start + moved
        if Chunk.OFFSET_INDEX in chunk:
            self._indexes.append((chunk, moved))

    def finish(self) -> None:
        with damage_explained():
            self._copy_filters_and_indexes()
        for name in [name for name in self._footer if name >> 8 == File.GROUPS >> 8]:
            del self._footer[name]  # an empty list may have been stored as one of another type
        self._footer[File.GROUPS] = self._groups
        if self._abandoned:  # by Ctrl-C, on another thread
            raise OSError("abandoned")
        self._output.write(self._held + ending(self._footer))

    def abandon(self) -> None:
        self._abandoned = True
        self._open.close()

    def _copy_filters_and_indexes(self) -> None:
        """Each kind together, before the footer, where readers fetch them in one request."""
        chunks = [chunk for group in self._groups for chunk in group[Group.CHUNKS]]
        for details in (chunk[Chunk.DETAILS] for chunk in chunks):
            if start := details.get(Details.BLOOM_FILTER):
                header, size = self._source.struct(start)
                size += header[Details.BLOOM_FILTER_BITS]
                details[Details.BLOOM_FILTER] = self._copy(start, size)
        for chunk in chunks:
            if start := chunk.get(Chunk.COLUMN_INDEX):
                chunk[Chunk.COLUMN_INDEX] = self._copy(start, chunk[Chunk.COLUMN_INDEX_SIZE])
        for chunk, change in self._indexes:
            data = packed(self._moved_index(chunk, change) if isinstance(change, int) else change)
            chunk |= {Chunk.OFFSET_INDEX: self._position, Chunk.OFFSET_INDEX_SIZE: len(data)}
            self._put(data)

    def _moved_index(self, chunk: Struct, moved: int) -> Struct:
        stored = self._source.read(chunk[Chunk.OFFSET_INDEX], chunk[Chunk.OFFSET_INDEX_SIZE])
        index = read_struct(stored)[0]
        for location in index.get(Location.ALL, ()):
            location[Location.OFFSET] += moved
        return index

    def _copy(self, start: int, size: int) -> int:
        """Returns where the bytes now start."""
        position = self._position
        for done in range(0, size, BATCH_BYTES):
            self._put(self._source.read(start + done, min(BATCH_BYTES, size - done)))
        return position

    def _put(self, data: Any) -> None:
        self._position += len(data)
        view = memoryview(data).cast("B")
        for start in range(0, len(view), BATCH_BYTES):
            self._held += view[start : start + BATCH_BYTES]
            if len(self._held) >= BATCH_BYTES:
                self._output.write(self._held)
                self._held = bytearray()
