"""A shard that is read line by line: JSONL or plain text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import IO, Any

from hebspace_cli.edits import Splices
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.compression import Compressor, decompress, pack
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.files.names import split_codec
from hebspace_cli.shards.formats import diagnosis, lines
from hebspace_cli.shards.formats.batches import (
    BATCH_BYTES,
    MAX_RECORD_BYTES,
    Batch,
    Extract,
    Input,
    Reading,
    Totals,
)
from hebspace_cli.shards.formats.json_scan import extract_json
from hebspace_cli.shards.formats.plain_text import Transcoder, extract_text

COMPRESSED_CHUNK = 1 << 17


@dataclass(frozen=True)
class LineWriter:
    output: Compressor

    def write(self, spliced: tuple[Any, Any]) -> None:
        self.output.write(*spliced)

    def finish(self) -> None:
        """Nothing is held back."""

    def abandon(self) -> None:
        """Nothing is held back."""


class LineSource:
    def __init__(self, file: IO[bytes], shard: Input, reading: Reading) -> None:
        self._file, self._shard, self._reading = file, shard, reading
        self._format = shard.format  # until the first line that is not blank, perhaps unknown
        self._output_codec = split_codec(shard.target or "")[1]
        self._transcoder: Transcoder | None = None
        self._head = b""  # the first block with content, kept to explain a failure
        self._bytes_read = 0

    @property
    def fields(self) -> Sequence[str | None]:
        return self._reading.fields if self._format == "jsonl" else [None]

    def writer(self, output: Compressor) -> LineWriter:
        return LineWriter(output)

    def batches(self) -> Iterator[Batch]:
        is_pipe = storage.is_stream(self._shard.source)
        chunks = self._chunks(is_pipe)
        first = next(chunks, b"")
        # An escaped letter takes six bytes for two, so such batches are longer for the same text.
        bulk = 3 if first.isascii() and b"\\u05" in first else 1
        at_least = 1 if is_pipe else bulk * BATCH_BYTES
        row = 1
        try:
            for block in lines.whole_lines(chain([first], chunks), at_least):
                if not self._head and diagnosis.content(block):
                    self._recognize(block)
                extract = partial(self._extract, block, row, self._format == "jsonl")
                yield Batch(extract, row, len(block) // bulk, self._bytes_read)
                row += lines.count_lines(block)
        except lines.LineTooLong:
            raise Unreadable(
                f"line {row} is longer than {MAX_RECORD_BYTES >> 20} MiB; "
                "split it (for a JSON array, with `jq -c '.[]'`)"
            ) from None

    def _chunks(self, is_pipe: bool) -> Iterator[bytes]:
        """The file as UTF-8."""
        codec = split_codec(self._shard.source)[1]
        read = partial(self._file.read, COMPRESSED_CHUNK if codec else BATCH_BYTES)
        chunks = self._counted(lines.pipe_chunks(self._file) if is_pipe else iter(read, b""))
        if codec:
            chunks = filter(None, decompress(chunks, codec))
        first = next(chunks, b"")
        chunks = chain([first], chunks)
        if self._reading.encoding == "utf-8":
            diagnosis.refuse_other_formats(first, self._format == "jsonl" or b"{\0" in first[:8])
            return chunks
        self._transcoder = Transcoder(self._reading.encoding, first)
        return self._transcoder.to_utf8(chunks)

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._bytes_read += len(chunk)
            yield chunk

    def _recognize(self, block: bytes) -> None:
        self._head = block[: 2 * BATCH_BYTES]
        start = diagnosis.content(block)
        self._format = self._format or ("jsonl" if start.startswith(b"{") else "text")
        if self._format == "jsonl" and self._transcoder:
            raise Unreadable(
                "--encoding is for plain text; convert JSONL with "
                f"`iconv -f {self._reading.encoding} -t UTF-8`"
            )
        if self._format == "text" and self._reading.by:
            raise Unreadable(diagnosis.NO_FIELDS)
        if self._reading.format != "text":
            diagnosis.refuse_array(block, self._format == "jsonl")
        if self._format == "text" and not self._reading.format:
            self._refuse_json(start.partition(b"\n")[0], 1 + block.count(b"\n", 0, -len(start)))

    def _refuse_json(self, block: bytes, first_row: int) -> None:
        """Fixing JSON as text would change every field, and miss escaped Hebrew."""
        for position, _ in diagnosis.json_objects(block):
            row = first_row + block.count(b"\n", 0, position)
            raise Unreadable(
                f"read as plain text, but line {row} is a JSON object; "
                "pass --format jsonl or --format text"
            )

    def _extract(self, block: bytes, first_row: int, is_json: bool) -> Extract:
        if not is_json and not self._shard.format:
            self._refuse_json(block, first_row)
        fields, by = self._reading.fields, self._reading.by
        extract = extract_json(block, fields, by) if is_json else extract_text(block)

        def splice(splices: Splices) -> tuple[Any, Any]:
            data = extract.splice(splices)
            encoded = self._transcoder.from_utf8(data) if self._transcoder else data.data
            return encoded, pack(encoded, self._output_codec)

        return replace(extract, splice=splice)

    def check(self, totals: Totals, every_field: bool) -> None:
        is_json = self._format == "jsonl"
        bad, rows = totals.counts["bad_rows"], totals.counts["rows"]
        # ASCII rows are valid in any encoding, so they do not show that the file is UTF-8.
        if bad and (bad == rows or not totals.counts["words"]):
            self._refuse_unreadable(totals, bad == rows)
        missing = [field for field in self._reading.fields if field not in totals.fields]
        if is_json and rows and missing and (every_field or not totals.fields):
            first = next((row for _, row in diagnosis.json_objects(self._head)), {})
            raise diagnosis.missing_fields(missing, list(diagnosis.text_paths(first)))

    def _refuse_unreadable(self, totals: Totals, every_row: bool) -> None:
        is_json = self._format == "jsonl"
        if diagnosis.WINDOWS_1255.search(self._head):
            raise diagnosis.wrong_encoding("Windows-1255", is_json)
        if every_row and is_json:
            _, row, cause = totals.bad_rows[0]
            raise diagnosis.why_no_json(self._head, f"line {row} is {cause}")
        if every_row:
            raise Unreadable(f"no line is {self._reading.encoding}; name the right --encoding")
