"""What is left to Arrow's reader: rare encodings of text, and the `--by` column, of any type."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hebspace_cli.columns.arrays import Strings, leaves
from hebspace_cli.shards.formats.arrow.groups import group_names
from hebspace_cli.shards.formats.parquet.encodings import PREFIX, page_bytes, read_plain
from hebspace_cli.shards.formats.parquet.footer import Ranges, ending
from hebspace_cli.shards.formats.parquet.layout import (
    BYTE_ARRAY,
    DATA_PAGE,
    MAGIC,
    REQUIRED,
    UNCOMPRESSED,
    Chunk,
    Details,
    File,
    Group,
    Node,
)
from hebspace_cli.shards.formats.parquet.thrift import Struct
from hebspace_cli.text.batch import Bytes, Texts

VALUES_AT_ONCE = 512


def read_encoded(data: Bytes, count: int, encoding: int) -> Texts:
    """A page's values, which Arrow decodes as the only page of a file."""
    page = page_bytes(DATA_PAGE, data.data, count, encoding, UNCOMPRESSED, False)
    size = sum(map(len, page))
    details = {
        Details.TYPE: BYTE_ARRAY,
        Details.ENCODINGS: [encoding],
        Details.PATH: [b"values"],
        Details.CODEC: UNCOMPRESSED,
        Details.VALUES: count,
        Details.RAW_SIZE: size,
        Details.SIZE: size,
        Details.DATA_OFFSET: len(MAGIC),
    }
    chunks = [{Chunk.OFFSET: 0, Chunk.DETAILS: details}]
    footer = {
        File.VERSION: 1,
        File.SCHEMA: [
            {Node.NAME: b"schema", Node.CHILDREN: 1},
            {Node.NAME: b"values", Node.TYPE: BYTE_ARRAY, Node.REPETITION: REQUIRED},
        ],
        File.ROWS: count,
        File.GROUPS: [{Group.CHUNKS: chunks, Group.RAW_SIZE: size, Group.ROWS: count}],
    }
    framed = bytearray()
    with _damage_as_value_error():
        file = pq.ParquetFile(pa.BufferReader(b"".join([MAGIC, *page, ending(footer)])))
        for batch in file.iter_batches(VALUES_AT_ONCE, use_threads=False):
            framed += _framed(Strings.of(batch.column(0))).data
    return read_plain(np.frombuffer(framed, np.uint8), count)


def _framed(strings: Strings) -> Bytes:
    lengths = np.diff(strings.offsets).astype("<u4").view(np.uint8)
    return np.insert(strings.data, strings.offsets[:-1].repeat(PREFIX), lengths)


class GroupReader:
    """Reads the `--by` column in step with the text."""

    def __init__(self, file: Ranges, footer: Struct, column: int) -> None:
        # Without the stored Arrow schema, in which one type that pyarrow lacks fails them all.
        bare = {name: value for name, value in footer.items() if name != File.METADATA}
        with _damage_as_value_error():
            metadata = pq.ParquetFile(pa.BufferReader(MAGIC + ending(bare))).metadata
            options = {"metadata": metadata, "pre_buffer": False, "buffer_size": 1 << 20}
            self._reader = pq.ParquetFile(file.file, **options).reader
        self._file, self._column = file, column

    def start(self, group: int) -> None:
        self._group = group
        self._batches: Iterator[Any] | None = None

    def read(self, rows: int) -> Texts:
        self._reader.set_batch_size(rows)
        given = rows, [self._group], [self._column]
        self._batches = self._batches or self._reader.iter_batches(*given, use_threads=False)
        with _damage_as_value_error(), self._file.lock:
            batch: Any = next(self._batches, ())
        if len(batch) != rows:
            raise ValueError("its columns differ in length")
        return group_names(batch.column(0), next(leaves(batch.schema[0]))[1])


@contextmanager
def _damage_as_value_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno or type(error) is not OSError:
            raise  # the disk's or the store's: Arrow's own are bare
        raise ValueError(error) from None
