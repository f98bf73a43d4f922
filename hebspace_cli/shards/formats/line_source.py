"""A shard that is read line by line: JSONL or plain text."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO

import numpy as np

from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats import diagnosis, lines
from hebspace_cli.shards.formats.batches import (
    MAX_RECORD_BYTES,
    Batch,
    Extract,
    Input,
    Reading,
    Totals,
)
from hebspace_cli.shards.formats.csv import sniffing
from hebspace_cli.shards.formats.jsonl.scan import extract_json
from hebspace_cli.shards.formats.plain_text import extract_text
from hebspace_cli.shards.formats.stream import StreamSource
from hebspace_cli.text.batch import BATCH_BYTES

KEPT_BYTES = 2 << 20


class LineSource(StreamSource):
    def __init__(self, file: IO[bytes], given: Input, reading: Reading) -> None:
        super().__init__(file, given, reading)
        self._format = given.format  # until the first line that is not blank, perhaps unknown
        self._head = b""  # the first lines with content, kept to explain a failure

    @property
    def fields(self) -> Sequence[str | None]:
        return self.reading.fields if self._format == "jsonl" else [None]

    def batches(self) -> Iterator[Batch]:
        chunks = self.chunks(self.given.bulk * BATCH_BYTES)
        first = next(chunks, b"")
        # An escaped letter takes six bytes for two, so such batches are longer for the same text.
        bulk = self.given.bulk * (3 if first.isascii() and b"\\u05" in first else 1)
        at_least = 1 if self.is_pipe else bulk * BATCH_BYTES
        row, block = 1, None
        try:
            for following in lines.whole_lines(chain([first], chunks), at_least):
                # Counted only now, since most small shards have no second block.
                row, block = row + _lines_in(block), following
                self._recognize(block, row)
                extract = partial(self._extract, block, row, self._format == "jsonl")
                yield Batch(extract, row, len(block) // bulk, self.bytes_read)
        except lines.LineTooLong:
            raise Unreadable(
                f"line {row + _lines_in(block)} is longer than {MAX_RECORD_BYTES >> 20} MiB; "
                "split it (for a JSON array, with `jq -c '.[]'`)"
            ) from None

    def _recognize(self, block: memoryview, row: int) -> None:
        if not self._head:
            whole = block.tobytes()
            if diagnosis.content(whole):
                self._head = whole[:KEPT_BYTES]
                self._settle_format(whole, row)
        elif row <= sniffing.LINES and len(self._head) < sniffing.SAMPLE_BYTES:
            self._head += block[: sniffing.SAMPLE_BYTES]  # a slow pipe's next lines
        else:
            return
        if self._format == "text" and not self.given.format:
            sniffing.refuse_table(self._head)

    def _settle_format(self, block: bytes, row: int) -> None:
        start = diagnosis.content(block)
        self._format = self._format or ("jsonl" if start.startswith(b"{") else "text")
        if self._format == "jsonl" and self.transcoder:
            raise Unreadable(
                "--encoding is not for JSONL; convert it with "
                f"`iconv -f {self.reading.encoding} -t UTF-8`"
            )
        if self.reading.format != "text":
            diagnosis.refuse_array(block, self._format == "jsonl")
        if self._format == "text" and not self.reading.format:
            _refuse_json(start.partition(b"\n")[0], row + block.count(b"\n", 0, -len(start)))
        if self._format == "text" and self.reading.by:
            raise Unreadable(diagnosis.NO_FIELDS)

    def _extract(self, block: memoryview, first_row: int, is_json: bool) -> Extract:
        if is_json:
            return self.for_writer(extract_json(block, self.reading.fields, self.reading.by))
        if not self.given.format and lines.count_bytes(np.frombuffer(block, np.uint8), ord("{")):
            _refuse_json(block.tobytes(), first_row)
        return self.for_writer(extract_text(block))

    def check(self, totals: Totals, every_field: bool) -> None:
        is_json, rows = self._format == "jsonl", totals.counts["rows"]
        self.refuse_windows_1255(totals, self._head, is_json)
        if rows and totals.counts["bad_rows"] == rows:
            _, row, cause = totals.bad_rows[0]
            if is_json:
                raise diagnosis.why_no_json(self._head, f"line {row} is {cause}")
            raise Unreadable(f"no line is {self.reading.encoding}; name the right --encoding")
        missing = [field for field in self.reading.fields if field not in totals.fields]
        if is_json and rows and missing and (every_field or not totals.fields):
            first = next((row for _, row in diagnosis.json_objects(self._head)), {})
            raise diagnosis.missing_fields(missing, list(diagnosis.text_paths(first)))


def _lines_in(block: memoryview | None) -> int:
    return lines.count_lines(np.frombuffer(block, np.uint8)) if block else 0


def _refuse_json(block: bytes, first_row: int) -> None:
    """Fixing JSON as text would change every field, and miss escaped Hebrew."""
    for position, _ in diagnosis.json_objects(block):
        row = first_row + block.count(b"\n", 0, position)
        raise Unreadable(
            f"read as plain text, but line {row} is a JSON object; "
            "pass --format jsonl or --format text"
        )
