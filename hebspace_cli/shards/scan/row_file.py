"""`--rows`: what was found in each scanned row, as JSONL or Parquet."""

from typing import Any

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.formats.registry import format_of
from hebspace_cli.shards.review.changes import as_json
from hebspace_cli.shards.review.rows import Rows

COUNTS = ("row", "words", "missing", "stray")
FLAGS = ("reversed", "wrong_encoding", "bad")
GROUP_ROWS = 1 << 17


def check_name(name: str) -> None:
    if format_of(name) not in (None, "jsonl", "parquet"):
        raise HebspaceError(f"{name}: --rows writes JSONL or Parquet; end it in .jsonl or .parquet")


class JsonRows:
    def __init__(self, output: Compressor, grouped: bool) -> None:
        self._output, self._grouped = output, grouped

    def write(self, shard: str, rows: Rows) -> None:
        columns = {name: getattr(rows, name).tolist() for name in COUNTS}
        for name in FLAGS:
            columns[name] = [("false", "true")[flag] for flag in getattr(rows, name).tolist()]
        if self._grouped:
            names = [as_json(name) for name in rows.names]
            columns["group"] = [names[group] for group in rows.group.tolist()]
        start = f'{{"shard": {as_json(shard)}'
        rest = "".join(f', "{name}": %s' for name in columns) + "}\n"
        lines = (start + rest % row for row in zip(*columns.values(), strict=True))
        self._output.write("".join(lines).encode())

    def publish(self) -> None:
        self._output.publish()


class ParquetRows:
    def __init__(self, output: Compressor, grouped: bool) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        self._arrow, self._output, self._grouped = pa, output, grouped
        self._schema = pa.schema(
            {"shard": pa.string()}
            | dict.fromkeys(COUNTS, pa.int64())
            | dict.fromkeys(FLAGS, pa.bool_())
            | ({"group": pa.string()} if grouped else {})
        )
        self._sink = _Sink()
        self._writer = pq.ParquetWriter(self._sink, self._schema, compression="zstd")
        self._held: list[Any] = []
        self._held_rows = 0

    def write(self, shard: str, rows: Rows) -> None:
        columns = [self._strings([shard]).take(rows.group * 0)]
        columns += [getattr(rows, name) for name in (*COUNTS, *FLAGS)]
        if self._grouped:
            columns.append(self._strings(rows.names).take(rows.group))
        self._held.append(self._arrow.record_batch(columns, schema=self._schema))
        self._held_rows += len(rows.row)
        if self._held_rows >= GROUP_ROWS:
            self._flush()

    def _strings(self, names: list[str]) -> Any:
        # Arrow's strings cannot hold lone surrogates.
        encoded = [name.encode("utf-8", "backslashreplace") for name in names]
        return self._arrow.array(encoded, self._arrow.string())

    def _flush(self) -> None:
        self._writer.write_table(self._arrow.Table.from_batches(self._held, self._schema))
        self._held, self._held_rows = [], 0
        self._output.write(self._sink.drain())

    def publish(self) -> None:
        self._flush()
        self._writer.close()
        self._output.write(self._sink.drain())
        self._output.publish()


class _Sink:
    """What Arrow writes to, so that a writer that is dropped cannot finish a short file."""

    closed = False

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self.write = self._parts.append

    def drain(self) -> bytes:
        data = b"".join(self._parts)
        self._parts.clear()
        return data
