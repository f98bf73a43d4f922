"""Writing Arrow IPC in its source's form: file or stream, schema, metadata and codec."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from hebspace_cli.columns.arrays import (
    Categories,
    Route,
    Strings,
    compacted,
    leaf_at,
    with_leaf,
)
from hebspace_cli.columns.spans import Find
from hebspace_cli.edits import Splices
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.formats.arrow.messages import with_fixed_enums


class Place(NamedTuple):
    """Where values lie in a schema."""

    column: int
    name: str
    route: Route
    kind: Any


class Form(NamedTuple):
    schema: Any
    is_stream: bool
    codec: str | None
    footer: dict[bytes, bytes] | None  # a file's own metadata, beside its schema's


class Piece(NamedTuple):
    batch: Any
    metadata: Any  # of the record batch that it was cut from


def rebuilt(
    batch: Any, changes: Iterable[tuple[Place, Strings, Splices]], views: list[Place]
) -> Any:
    """The workers' part. Dictionaries are left to the writer, since batches share them."""
    columns = batch.columns
    for (column, _, route, kind), strings, splices in changes:
        if not pa.types.is_dictionary(kind):
            columns[column] = with_leaf(columns[column], route, strings.spliced(splices))
    # With each slice of views, Arrow would write all the text of the batch that it was cut from.
    for column, _, route, _ in views:
        leaf = compacted(leaf_at(columns[column], route)[0])
        columns[column] = with_leaf(columns[column], route, leaf)
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


class ArrowWriter:
    def __init__(self, form: Form, texts: Sequence[Place], find: Find, output: Compressor) -> None:
        self._output, self._sink = output, io.BytesIO()
        self._coded = [(p, Categories(find)) for p in texts if pa.types.is_dictionary(p.kind)]
        self._schema = form.schema
        if names := [place.name for place, _ in self._coded]:
            stored = with_fixed_enums(form.schema.serialize().to_pybytes(), names, find)
            self._schema = pa.ipc.read_schema(pa.py_buffer(stored))
        options = pa.ipc.IpcWriteOptions(compression=form.codec, use_threads=False)
        if form.is_stream:
            self._writer = pa.ipc.new_stream(self._sink, self._schema, options=options)
        else:
            given = {"options": options, "metadata": form.footer}
            self._writer = pa.ipc.new_file(self._sink, self._schema, **given)

    def write(self, spliced: Piece) -> None:
        batch, metadata = spliced
        if self._coded:
            columns = batch.columns
            for (column, _, route, _), categories in self._coded:
                leaf = categories.fix(leaf_at(columns[column], route)[0])
                columns[column] = with_leaf(columns[column], route, leaf)
            batch = pa.RecordBatch.from_arrays(columns, schema=self._schema)
        self._writer.write_batch(batch, metadata)
        self._drain()

    def finish(self) -> None:
        self._writer.close()
        self._drain()

    def abandon(self) -> None:
        """Nothing reaches the output but through `write` and `finish`."""

    def _drain(self) -> None:
        with self._sink.getbuffer() as held, held[: self._sink.tell()] as written:
            self._output.write(written)
        self._sink.seek(0)
