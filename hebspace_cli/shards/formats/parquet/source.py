"""Reading a Parquet shard in batches of about a megabyte, whatever its row groups."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.compression import Compressor, decompress, split_codec
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.batches import BATCH_BYTES, Batch, Extract, Reading
from hebspace_cli.shards.formats.diagnosis import missing_fields
from hebspace_cli.shards.formats.parquet.columns import extract_columns, text_columns
from hebspace_cli.shards.formats.parquet.writer import ParquetWriter, columns_of
from hebspace_cli.shards.review.tally import Tally

FIRST_ROWS, MOST_ROWS = 64, 8192  # to a read
NANOSECOND_RANGE = 2**63 // 1000  # in microseconds from 1970


class ParquetSource:
    def __init__(self, file: IO[bytes], shard: Shard, reading: Reading) -> None:
        self._size = shard.size
        self.fields: Sequence[str] = reading.fields
        self._parquet = _open(_seekable(file, shard.source))
        self._metadata, self._schema = self._parquet.metadata, self._parquet.schema_arrow
        self._columns = list(text_columns(self._schema))
        self._routes = [
            (self.fields.index(name), route) for name, route in self._columns if name in self.fields
        ]
        if not self._routes:
            self._refuse_missing()

    def check(self, tally: Tally, every_field: bool) -> None:
        if every_field:
            self._refuse_missing()

    def _refuse_missing(self) -> None:
        names = [name for name, _ in self._columns]
        if missing := [field for field in self.fields if field not in names]:
            raise missing_fields(missing, names)

    def writer(self, output: Compressor) -> ParquetWriter:
        return ParquetWriter(self._metadata, self._schema, self.fields, output)

    def batches(self) -> Iterator[Batch]:
        done, total = 0, self._metadata.num_rows
        try:
            for batch, size in self._read():
                progress = self._size * (done + len(batch)) // total
                yield Batch(partial(self._extract, batch), done + 1, size, progress)
                done += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise _damaged(error) from None
        if done != total:
            raise _damaged(f"{done:,} of its {total:,} rows can be read")

    def _extract(self, batch: Any) -> Extract:
        return extract_columns(batch, self._routes, len(self.fields))

    def _read(self) -> Iterator[tuple[Any, int]]:
        """Arrow counts batches in rows, so each read's size follows the bytes of the last one."""
        rows = FIRST_ROWS
        for group in range(self._parquet.num_row_groups):
            for batch in self._parquet.iter_batches(rows, [group], use_threads=False):
                size = _weight(batch)
                yield from _pieces(batch, size)
                rows = max(1, min(BATCH_BYTES * len(batch) // size, 16 * rows, MOST_ROWS))
                self._parquet.reader.set_batch_size(rows)


def _weight(batch: Any) -> int:
    """About how many bytes a batch holds, with its dictionaries written out."""
    # Any slice counts the whole of a dictionary, so an empty one tells how much that is.
    size = batch.nbytes - batch.slice(0, 0).nbytes
    for column in batch.columns:
        if pa.types.is_dictionary(column.type) and len(column.dictionary):
            size += len(column) * column.dictionary.nbytes // len(column.dictionary)
    return max(size, 1)


def _pieces(batch: Any, size: int) -> Iterator[tuple[Any, int]]:
    """Cut up a read whose rows turned out much longer than those before."""
    if size <= 2 * BATCH_BYTES or len(batch) == 1:
        yield batch, size
    else:
        for half in (batch.slice(0, len(batch) // 2), batch.slice(len(batch) // 2)):
            yield from _pieces(half, _weight(half))


def _seekable(file: IO[bytes], name: str) -> IO[bytes]:
    """Parquet is read from its end, so a pipe or a compressed file is copied first."""
    codec = split_codec(name)[1]
    if not codec and not storage.is_stream(name):
        return file
    chunks = iter(partial(file.read, BATCH_BYTES), b"")
    copy = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as its reader)
    copy.writelines(decompress(chunks, codec) if codec else chunks)
    return copy


def _open(file: IO[bytes]) -> Any:
    # With Arrow's default of buffering ahead, a reader holds the whole file.
    reader = partial(
        pq.ParquetFile, file, pre_buffer=False, buffer_size=1 << 20, page_checksum_verification=True
    )
    try:
        parquet = reader()
        legacy = [c.path for c in columns_of(parquet.metadata) if c.physical_type == "INT96"]
        if legacy and _far_dates(wide := reader(coerce_int96_timestamp_unit="us"), legacy):
            return wide
    except (pa.ArrowException, OSError) as error:
        raise _damaged(error) from None
    return parquet


def _far_dates(parquet: Any, paths: list[str]) -> bool:
    """Whether Spark's timestamps hold a date, such as 9999-12-31, that nanoseconds would garble."""
    indexes = [i for i, column in enumerate(columns_of(parquet.metadata)) if column.path in paths]
    groups = range(parquet.num_row_groups)
    for batch in parquet.reader.iter_batches(MOST_ROWS, groups, indexes, use_threads=False):
        arrays = batch.columns
        for array in arrays:
            if pa.types.is_timestamp(array.type):
                ticks = array.drop_null().cast(pa.timestamp("us", array.type.tz), safe=False)
                values = np.frombuffer(ticks.buffers()[1] or b"", np.int64)[ticks.offset :]
                if (np.abs(values[: len(ticks)]) >= NANOSECOND_RANGE).any():
                    return True
            elif pa.types.is_struct(array.type):
                arrays += array.flatten()
            elif pa.types.is_nested(array.type):
                arrays.append(array.values)
    return False


def _damaged(cause: object) -> Unreadable:
    return Unreadable(f"damaged, or not Parquet ({' '.join(str(cause).split())}); fetch it again")
