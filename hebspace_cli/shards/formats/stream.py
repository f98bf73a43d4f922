"""What the formats that are text share: the file as UTF-8 chunks, and the way back."""

import codecs
import os
import re
import select
import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

from hebspace_cli.edits import Splices
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.compression import Compressor, decompress, pack
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.files.names import split_codec
from hebspace_cli.shards.formats import diagnosis
from hebspace_cli.shards.formats.batches import Extract, Input, Reading, Totals
from hebspace_cli.text.batch import BATCH_BYTES, Bytes

COMPRESSED_CHUNK = 1 << 19
BULK_BYTES = 4096  # a producer that writes this much at once is not waiting for an answer
LINGER_SECONDS = 0.02
HEBREW_IN_UTF8 = re.compile(rb"(\xd7[\x90-\xaa]){3}")


class StreamWriter(NamedTuple):
    output: Compressor

    def write(self, spliced: tuple[Any, Any]) -> None:
        self.output.write(*spliced)

    def finish(self) -> None:
        """Nothing is held back."""

    def abandon(self) -> None:
        """Nothing is held back."""


class StreamSource:
    """The part of a `Source` that does not depend on where its records end."""

    def __init__(self, file: IO[bytes], given: Input, reading: Reading) -> None:
        self.given, self.reading = given, reading
        self.is_pipe = storage.is_stream(given.source)
        self.bytes_read = 0
        self.transcoder: Transcoder | None = None
        self._file, self._output_codec = file, split_codec(given.target or "")[1]

    def writer(self, output: Compressor) -> StreamWriter:
        return StreamWriter(output)

    def chunks(self, size: int = BATCH_BYTES) -> Iterator[bytes]:
        """The file as UTF-8. Raises at once if it is no text."""
        codec = split_codec(self.given.source)[1]
        read = partial(self._file.read, COMPRESSED_CHUNK if codec else size)
        chunks = self._counted(pipe_chunks(self._file) if self.is_pipe else iter(read, b""))
        if codec:
            chunks = filter(None, decompress(chunks, codec))
        first = next(chunks, b"")
        # A first member may be tiny, and a container's mark lies some way in.
        while codec and len(first) < diagnosis.HEAD_BYTES and (more := next(chunks, b"")):
            first += more
        chunks = chain([first], chunks)
        diagnosis.refuse_other_formats(first, self.given.format, self.reading)
        if self.reading.encoding == "utf-8":
            return chunks
        self.transcoder = Transcoder(self.reading.encoding, first)
        return self.transcoder.to_utf8(chunks)

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.bytes_read += len(chunk)
            yield chunk

    def for_writer(self, extract: Extract) -> Extract:
        """With a `splice` that also encodes and compresses, since a worker calls it."""

        def splice(splices: Splices) -> tuple[Any, Any]:
            data = extract.splice(splices)
            encoded = self.transcoder.from_utf8(data) if self.transcoder else data.data
            return encoded, pack(encoded, self._output_codec)

        return extract._replace(splice=splice)

    def refuse_windows_1255(self, totals: Totals, head: bytes, is_json: bool = False) -> None:
        bad, rows = totals.counts["bad_rows"], totals.counts["rows"]
        # ASCII rows are valid in any encoding, so they do not show that the file is UTF-8.
        if bad and (bad == rows or not totals.counts["words"]):
            diagnosis.refuse_windows_1255(head, is_json)


def pipe_chunks(pipe: IO[bytes]) -> Iterator[bytes]:
    """What has arrived. A pipe holds far less than a batch, so a busy one gets a moment more."""
    # On a non-blocking pipe, `pipe.read` would give None and pass for the end of the input.
    while chunk := os.read(pipe.fileno(), BATCH_BYTES):
        parts, size = [chunk], len(chunk)
        deadline = time.monotonic() + LINGER_SECONDS
        while os.name == "posix" and BULK_BYTES <= size < BATCH_BYTES and chunk:
            if not select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0]:
                break
            parts.append(chunk := os.read(pipe.fileno(), BATCH_BYTES - size))
            size += len(chunk)
        yield b"".join(parts)
        if not chunk:
            return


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
