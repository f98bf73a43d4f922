"""Plain text: each line is a record. Other encodings pass through UTF-8 and back."""

import codecs
import re
from collections.abc import Iterable, Iterator

import numpy as np

from hebspace_cli.edits import Splices, splice
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.batches import BLANK, GOOD, NOT_UTF8, Extract
from hebspace_cli.shards.formats.lines import line_spans
from hebspace_cli.shards.formats.utf8 import gather
from hebspace_cli.text.batch import Bytes

HEBREW_IN_UTF8 = re.compile(rb"(\xd7[\x90-\xaa]){3}")


def extract_text(block: bytes) -> Extract:
    data = np.frombuffer(block, np.uint8)
    starts, ends = line_spans(data)
    verdicts = np.full(len(starts), BLANK, np.uint8)
    rows = np.flatnonzero(ends > starts)
    lines = gather(data, starts[rows], ends[rows])
    verdicts[rows] = np.where(lines.valid, GOOD, NOT_UTF8)
    rows = rows[lines.valid]

    def spliced(splices: Splices) -> Bytes:
        return splice(data, splices.moved(lines.in_buffer))

    return Extract(lines.texts, rows, np.zeros_like(rows), verdicts, np.ones(1, np.bool_), spliced)


class Transcoder:
    """What cannot be decoded travels as lone surrogates, which marks its line as bad."""

    def __init__(self, encoding: str, head: bytes) -> None:
        wide = encoding.startswith(("utf-16", "utf-32"))
        if not wide and HEBREW_IN_UTF8.search(head):
            raise Unreadable(f"looks like UTF-8, not {encoding}; leave out --encoding")
        if encoding in ("utf-16", "utf-32"):
            # With the byte order named, a BOM is an ordinary character and stays as it was.
            big = head.startswith((codecs.BOM_UTF16_BE, b"\0", b"\5"))
            encoding += "-be" if big else "-le"
        self.encoding = encoding
        self.errors = "surrogatepass" if wide else "surrogateescape"

    def to_utf8(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(chunks, self.encoding, self.errors):
                yield text.encode("utf-8", "surrogatepass")
        except UnicodeError as error:
            raise Unreadable(f"not {self.encoding} ({error}); check --encoding") from None

    def from_utf8(self, data: Bytes) -> bytes:
        return str(data.data, "utf-8", "surrogatepass").encode(self.encoding, self.errors)
