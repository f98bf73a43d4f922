"""Reading an Arrow IPC file or stream in batches with about equally much text."""

import io
import mmap
import struct
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

import pyarrow as pa

from hebspace_cli.columns.arrays import Strings, has_views, is_text, leaf_at, leaves, slices
from hebspace_cli.edits import Splices
from hebspace_cli.shards.files.compression import Compressor, seekable
from hebspace_cli.shards.files.failures import Unreadable, scratch_errors
from hebspace_cli.shards.formats.arrow.cells import Cells, ColumnarSource
from hebspace_cli.shards.formats.arrow.groups import group_names
from hebspace_cli.shards.formats.arrow.messages import FILE_MAGIC, codec_of
from hebspace_cli.shards.formats.arrow.writer import ArrowWriter, Form, Piece, Place, rebuilt
from hebspace_cli.shards.formats.batches import Batch, Extract, Input, Reading
from hebspace_cli.text.batch import BATCH_BYTES, Texts

HELD_BYTES = 16 << 20  # of a record batch; a larger one is mapped from a scratch file
OTHER_FORMATS = {
    b"FEA1": "Feather version 1; save it again with pyarrow.feather.write_feather",
    b"PAR1": "holds Parquet; pass --format parquet",
}


class ArrowSource(ColumnarSource):
    def __init__(self, file: IO[bytes], given: Input, reading: Reading) -> None:
        file = seekable(file, given.source)
        self._size, _ = file.seek(0, io.SEEK_END), file.seek(0)
        self._file = _MappingFile(file, self._size)
        head = file.read(len(FILE_MAGIC))
        if head[:4] in OTHER_FORMATS:
            raise Unreadable(OTHER_FORMATS[head[:4]])
        is_stream = head != FILE_MAGIC
        with _explained():
            file.seek(0)
            opener = pa.ipc.open_stream if is_stream else pa.ipc.open_file
            self._reader = opener(self._file, options=pa.ipc.IpcReadOptions(use_threads=False))
            schema, position = self._reader.schema, file.tell()
            footer = None if is_stream else self._reader.metadata
            self._form = Form(schema, is_stream, codec_of(file, is_stream), footer)
            file.seek(position)
        places = [Place(i, *leaf) for i, field in enumerate(schema) for leaf in leaves(field)]
        super().__init__(given, reading, [place.name for place in places if is_text(place.kind)])
        self._texts = [p for p in places if p.name in self.fields and is_text(p.kind)]
        self._views = [p for p in places if p not in self._texts and has_views(p.kind)]
        self._by = reading.by and [place for place in places if place.name == reading.by][:1]

    def writer(self, output: Compressor) -> ArrowWriter:
        assert self._given.find
        return ArrowWriter(self._form, self._texts, self._given.find, output)

    def batches(self) -> Iterator[Batch]:
        done = before = 0
        with _explained():
            for batch, metadata in self._read():
                batch.validate()
                after = self._file.position
                text = [(batch.column(place.column), place.route) for place in self._texts]
                # Rows with little text may still be large, as with images.
                least = (after - before) // max(len(batch), 1) * BATCH_BYTES // HELD_BYTES
                for start, rows, size in slices(text, least):
                    extract = partial(self._piece, batch.slice(start, rows), metadata)
                    read = before + (after - before) * (start + rows) // len(batch)
                    size = max(size, (after - before) * rows // len(batch))
                    yield Batch(extract, done + 1, size, self._given.size * read // self._size)
                    self._file.release_pages()
                    done += rows
                before = after

    def _read(self) -> Iterator[Any]:
        if not self._form.is_stream:
            indexes = range(self._reader.num_record_batches)
            yield from map(self._reader.get_batch_with_custom_metadata, indexes)
            return
        yield from self._reader.iter_batches_with_custom_metadata()
        if self._file.tell() < self._size:
            raise Unreadable("more follows the end of its Arrow stream; give each stream a file")

    def _piece(self, batch: Any, metadata: Any) -> Extract:
        columns, cells, groups = [], [], None
        with _explained():
            for place in self._texts:
                leaf, rows = leaf_at(batch.column(place.column), place.route)
                columns.append(strings := Strings.of(leaf))
                cells.append(
                    Cells(self.fields.index(place.name), rows[strings.valid], *strings.spans)
                )
            if self._by:
                groups = group_names(batch.column(self._by[0].column), self._by[0].route)
            elif self._by is not None:
                groups = Texts.of([""] * len(batch))

        def rebuild(splices: list[Splices]) -> Piece:
            with _explained():
                changes = zip(self._texts, columns, splices, strict=True)
                return Piece(rebuilt(batch, changes, self._views), metadata)

        return self._extract(cells, len(batch), groups, rebuild)


class _MappingFile(io.RawIOBase):
    """Arrow reads a record batch whole, however large, so a large one is paged in from disk.

    The input itself is not mapped: if it shrank meanwhile, the process would die of SIGBUS.
    """

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size = file, size
        self._mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def read(self, size: int = -1) -> Any:
        if size > HELD_BYTES and self.tell() + size > self._size:
            raise ValueError("a message runs past its end")
        data = self._file.read(size) if size <= HELD_BYTES else self._mapped(size)
        self.position = self.tell()
        return data

    def _mapped(self, size: int) -> mmap.mmap:
        with scratch_errors(None):
            scratch = tempfile.TemporaryFile()  # noqa: SIM115 (closed below)
        try:
            while chunk := self._file.read(min(BATCH_BYTES, size - scratch.tell())):
                with scratch_errors(None):
                    scratch.write(chunk)
                    scratch.flush()
            mapping = mmap.mmap(scratch.fileno(), size, access=mmap.ACCESS_READ)
        finally:
            with suppress(OSError):  # a full disk is being reported already
                scratch.close()
        self._mappings.add(mapping)
        return mapping

    def release_pages(self) -> None:
        """Pages that have been read would otherwise count as this process's memory."""
        for mapping in self._mappings if hasattr(mmap, "MADV_DONTNEED") else ():
            mapping.madvise(mmap.MADV_DONTNEED)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except pa.ArrowNotImplementedError as error:
        raise Unreadable(
            f"pyarrow cannot read one of its types ({error}); save it as Parquet"
        ) from None
    except (pa.ArrowException, OSError, ValueError, IndexError, struct.error) as error:
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise  # the disk's or the store's: Arrow's own are bare
        cause = " ".join(str(error).split())
        raise Unreadable(f"damaged, or not Arrow IPC ({cause}); fetch it again") from None
