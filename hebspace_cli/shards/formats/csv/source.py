"""A CSV or TSV shard. Its rows count from 1 below the header, as a data frame's would."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats import diagnosis
from hebspace_cli.shards.formats.batches import MAX_RECORD_BYTES, Batch, Extract, Totals
from hebspace_cli.shards.formats.csv.header import (
    HEADER_BYTES,
    MOST_ROWS_ABOVE,
    Header,
    find_header,
    why_no_header,
)
from hebspace_cli.shards.formats.csv.scan import Layout, Rows, extract_cells, scan_rows
from hebspace_cli.shards.formats.lines import LINE_FEED
from hebspace_cli.shards.formats.stream import StreamSource
from hebspace_cli.shards.formats.utf8 import first_of_each_row
from hebspace_cli.text.batch import BATCH_BYTES

DELIMITERS = {"csv": ",;\t", "tsv": "\t"}


class CsvSource(StreamSource):
    _head = b""
    _header = Header([], ",", 0)  # of a file with nothing in it

    @property
    def fields(self) -> Sequence[str]:
        return self.reading.fields

    def batches(self) -> Iterator[Batch]:
        chunks = self.chunks(BATCH_BYTES)
        self._read_header(chunks)
        layout = self._layout(self.fields)
        batch_bytes = 1 if self.is_pipe else BATCH_BYTES
        parts: list[bytes] = []
        waiting, at_least, start, row = 0, batch_bytes, self._header.end, 1
        for chunk in chain([self._head], chunks, [None]):
            parts.append(chunk or b"")
            waiting += len(parts[-1])
            if not waiting or (chunk is not None and waiting < at_least):
                continue
            block = b"".join(parts)
            rows = scan_rows(np.frombuffer(block, np.uint8), start, layout, is_last=chunk is None)
            parts = [block[len(rows.data) :]]
            if len(rows.data):
                extract = partial(self._extract, rows, start, layout)
                yield Batch(extract, row, len(rows.data), self.bytes_read)
            waiting, start, row = len(parts[0]), 0, row + len(rows.verdicts)
            if waiting > MAX_RECORD_BYTES:
                raise Unreadable(
                    f"row {row} is longer than {MAX_RECORD_BYTES >> 20} MiB; "
                    "split it, or close the quote that it opens"
                )
            # A long row is scanned again each time it has doubled, which keeps the time linear.
            is_long = waiting > BATCH_BYTES
            at_least = min(2 * waiting, MAX_RECORD_BYTES + 1) if is_long else batch_bytes
        if waiting:
            raise Unreadable(
                f"row {row} opens a quote that never closes; "
                "close it, or fetch the file again if it was cut short"
            )

    def _read_header(self, chunks: Iterator[bytes]) -> None:
        delimiters = DELIMITERS[self.given.format or "csv"]
        header = None
        for chunk in chunks:
            self._head += chunk
            header = find_header(self._head, self.fields, delimiters)
            # Only a byte after it shows that the header is whole.
            if (header and header.end < len(self._head)) or len(self._head) >= HEADER_BYTES:
                break
            if self.is_pipe and self._head.count(b"\n") > 10 * MOST_ROWS_ABOVE:
                break
        if not diagnosis.content(self._head) and len(self._head) < HEADER_BYTES:
            self._header = replace(self._header, end=len(self._head))
        elif not header or header.end >= HEADER_BYTES:
            raise why_no_header(self._head, self.fields, delimiters)
        elif self.reading.by and self.reading.by not in header.names:
            raise Unreadable(f"no column is named {self.reading.by!r}; correct --by")
        else:
            self._header = header

    def _layout(self, wanted: Sequence[str]) -> Layout:
        names = self._header.names
        fields = [wanted.index(name) if name in wanted else -1 for name in names]
        # One column shows no delimiter, and a spreadsheet that would use `;` leaves commas bare.
        is_single = len(names) == 1 and self.given.format != "tsv"
        delimiter = LINE_FEED if is_single else ord(self._header.delimiter)
        return Layout(delimiter, self._header.is_padded, np.array(fields, np.int64))

    def _extract(self, rows: Rows, start: int, layout: Layout) -> Extract:
        present = np.array([field in self._header.names for field in self.fields])
        extract = extract_cells(rows, layout.fields, present)
        if self.reading.by:
            layout = self._layout([self.reading.by])
            values = extract_cells(
                scan_rows(rows.data, start, layout, True), layout.fields, present
            )
            groups = first_of_each_row(values.texts, values.rows, len(rows.verdicts))
            extract = extract._replace(groups=groups)
        return self.for_writer(extract)

    def check(self, totals: Totals, every_field: bool) -> None:
        self.refuse_windows_1255(totals, self._head)
        if totals.counts["rows"] and totals.counts["bad_rows"] == totals.counts["rows"]:
            _, row, cause = totals.bad_rows[0]
            raise Unreadable(
                f"no row can be read (row {row} is {cause}); check --encoding, "
                "or save it again with a name for each column and with quotes around its text"
            )
        missing = [field for field in self.fields if field not in self._header.names]
        if every_field and missing and self._header.names:
            raise diagnosis.missing_fields(missing, self._header.names)
