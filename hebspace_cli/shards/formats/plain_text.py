"""Plain text, where each line is a record, and documents, where the whole file is one."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from hebspace_cli.columns.spans import gather
from hebspace_cli.edits import Splices, splice
from hebspace_cli.runtime.kernels import int64, kernel
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats import diagnosis
from hebspace_cli.shards.formats.batches import (
    BLANK,
    GOOD,
    MAX_RECORD_BYTES,
    NOT_UTF8,
    Batch,
    Extract,
    Totals,
)
from hebspace_cli.shards.formats.lines import count_lines, line_at
from hebspace_cli.shards.formats.stream import StreamSource
from hebspace_cli.text.batch import Bytes, Ints


def extract_text(block: bytes | memoryview) -> Extract:
    data = np.frombuffer(block, np.uint8)
    starts, ends = np.empty((2, count_lines(data)), np.int64)
    _line_spans(data, starts, ends)
    return _extract_spans(data, starts, ends)


@kernel
def _line_spans(data: Bytes, starts: Ints, ends: Ints) -> None:
    at = int64(0)
    for line in range(len(starts)):
        starts[line], ends[line], at = line_at(data, at)


def _extract_spans(data: Bytes, starts: Ints, ends: Ints) -> Extract:
    verdicts = np.full(len(starts), BLANK, np.uint8)
    rows = np.flatnonzero(ends > starts)
    found = gather(data, starts[rows], ends[rows])
    verdicts[rows] = np.where(found.valid, GOOD, NOT_UTF8)
    rows = rows[found.valid]

    def spliced(splices: Splices) -> Bytes:
        return splice(data, splices.moved(found.in_buffer))

    return Extract(found.texts, rows, np.zeros_like(rows), verdicts, np.ones(1, np.bool_), spliced)


class DocumentSource(StreamSource):
    """Markdown or HTML: a fence or `<pre>` can be seen only from the lines around it."""

    fields: Sequence[str | None] = (None,)
    _head = b""

    def batches(self) -> Iterator[Batch]:
        if self.reading.by:
            raise Unreadable(diagnosis.NO_FIELDS)
        parts, size = [], 0
        for chunk in self.chunks():
            parts.append(chunk)
            if (size := size + len(chunk)) > MAX_RECORD_BYTES:
                raise Unreadable(
                    f"a document longer than {MAX_RECORD_BYTES >> 20} MiB; "
                    "split it, or pass --format text to fix it line by line"
                )
        whole = self._head = b"".join(parts)
        parts.clear()
        yield Batch(partial(self._extract, whole), 1, size, self.bytes_read)

    def _extract(self, whole: bytes) -> Extract:
        start = len(BOM_UTF8) if whole.startswith(BOM_UTF8) else 0
        data = np.frombuffer(whole, np.uint8)
        return self.for_writer(_extract_spans(data, np.array([start]), np.array([len(whole)])))

    def check(self, totals: Totals, every_field: bool) -> None:
        self.refuse_windows_1255(totals, self._head)
        if totals.counts["bad_rows"]:
            raise Unreadable(
                f"not {self.reading.encoding}; name the right --encoding, "
                "or pass --format text to fix the lines that are"
            )
