"""Writing Parquet in its source's shape: schema, metadata, codecs and row groups."""

import io
import mmap
import tempfile
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.files.failures import errors_named

HELD_BYTES = 4 << 20  # of a row group, before it waits on disk
# What Arrow calls a codec when it reads, and when it writes. Hadoop's LZ4 is read as UNKNOWN.
CODEC_NAMES = {"UNCOMPRESSED": "NONE", "UNKNOWN": "LZ4"}


class ParquetWriter:
    """Collects each row group, and writes it on another thread while the next one fills."""

    def __init__(self, metadata: Any, schema: Any, fields: Sequence[str], output: Compressor):
        sizes = (metadata.row_group(index).num_rows for index in range(metadata.num_row_groups))
        self._group_sizes = deque(filter(None, sizes))
        self._schema, self._draft = schema, output.draft
        self._sink = _Sink(output)
        self._writer = pq.ParquetWriter(self._sink, schema, **_options(metadata, schema, fields))
        if metadata.metadata:
            self._writer.add_key_value_metadata(metadata.metadata)
        self._group = _RowGroup(schema, self._draft.folder)
        self._thread = ThreadPoolExecutor(1, "hebspace-parquet")
        self._writing: Future | None = None
        self._closing = threading.Lock()  # Ctrl-C abandons on one thread what another finishes

    def write(self, spliced: Any) -> None:
        with errors_named(self._draft.label):
            self._group.add(spliced)
            if self._group.rows == self._group_sizes[0]:
                self._group_sizes.popleft()
                self._wait()
                self._writing = self._thread.submit(self._write_group, self._group)
                self._group = _RowGroup(self._schema, self._draft.folder)

    def _write_group(self, group: "_RowGroup") -> None:
        self._sink.group = group
        self._writer.write_table(group.table(), row_group_size=group.rows)
        self._sink.group = None

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def finish(self) -> None:
        with errors_named(self._draft.label), self._closing:
            self._wait()
            self._sink.write(b"")  # raises if abandoned; closing a second time would not
            self._writer.close()

    def abandon(self) -> None:
        # Arrow writes a footer even for a writer that is dropped, making a short file look whole.
        self._sink.output = None
        self._thread.shutdown()
        with self._closing:
            with suppress(Exception):
                self._writer.close()
            self._writer.is_open = False


class _RowGroup:
    """Arrow writes a row group from one table, so a large one is mapped from a scratch file."""

    def __init__(self, schema: Any, folder: Path | None) -> None:
        self.rows = 0
        self._schema, self._folder = schema, folder
        self._held: list[Any] = []
        self._held_bytes = 0
        self._stream: Any = None
        self._mapping: mmap.mmap | None = None

    def add(self, batch: Any) -> None:
        self.rows += len(batch)
        self._held.append(batch)
        self._held_bytes += batch.nbytes
        if self._held_bytes > HELD_BYTES:
            self._spill()

    def _spill(self) -> None:
        if self._stream is None:
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115 (closed below)
            self._stream = pa.ipc.new_stream(self._file, self._schema)
        # In few, large batches: Arrow touches a page or two of each before it starts to write.
        self._stream.write_table(pa.Table.from_batches(self._held, self._schema).combine_chunks())
        self._held, self._held_bytes = [], 0

    def table(self) -> Any:
        batches = []
        if self._stream is not None:
            with self._file:
                self._stream.close()
                self._file.flush()
                self._mapping = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
            for batch in pa.ipc.open_stream(pa.py_buffer(self._mapping)):
                batches.append(batch)
                self.release_pages()
        return pa.Table.from_batches(batches + self._held, self._schema)

    def release_pages(self) -> None:
        """Pages that have been read would otherwise count as this process's memory."""
        if self._mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            self._mapping.madvise(mmap.MADV_DONTNEED)


class _Sink(io.RawIOBase):
    def __init__(self, output: Compressor) -> None:
        self.output: Compressor | None = output
        self.group: _RowGroup | None = None

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.output is None:
            raise OSError("abandoned")
        self.output.write(data)
        if self.group:
            self.group.release_pages()
        return len(data)


def columns_of(metadata: Any) -> list[Any]:
    return [metadata.schema.column(index) for index in range(metadata.num_columns)]


def _options(metadata: Any, schema: Any, fields: Sequence[str]) -> dict[str, Any]:
    columns = columns_of(metadata)
    options: dict[str, Any] = {
        "store_schema": False,  # the source's own metadata is copied instead
        "use_compliant_nested_type": False,  # keeps the names of list items
        "data_page_version": "1.0",  # which every reader knows
        "use_deprecated_int96_timestamps": any(c.physical_type == "INT96" for c in columns),
        "store_decimal_as_integer": any(
            c.logical_type.type == "DECIMAL" and c.physical_type.startswith("INT") for c in columns
        ),
        "write_time_adjusted_to_utc": any(
            str(c.logical_type).startswith("Time(isAdjustedToUTC=true") for c in columns
        ),
    }
    if not metadata.num_row_groups:
        return options
    # Options go by column path, and Arrow's paths for lists differ from some other writers'.
    empty = pa.BufferOutputStream()
    pq.ParquetWriter(empty, schema, **options).close()
    paths = [c.path for c in columns_of(pq.ParquetFile(pa.BufferReader(empty.getvalue())).metadata)]
    group = metadata.row_group(0)
    chunks = {path: group.column(index) for index, path in enumerate(paths)}
    # New spaces change how text sorts.
    order = group.sorting_columns
    still_sorted = not any(paths[column.column_index] in fields for column in order)
    return options | {
        "compression": {
            p: CODEC_NAMES.get(c.compression, c.compression) for p, c in chunks.items()
        },
        "use_dictionary": [path for path, chunk in chunks.items() if chunk.has_dictionary_page],
        "write_statistics": [path for path, chunk in chunks.items() if chunk.is_stats_set],
        "write_page_index": any(chunk.has_offset_index for chunk in chunks.values()),
        "sorting_columns": order if order and still_sorted else None,
    }
