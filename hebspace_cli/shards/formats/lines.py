"""Cutting a stream of bytes into blocks of whole lines. Only LF ends a line."""

import os
import select
import time
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from hebspace_cli.shards.formats.batches import BATCH_BYTES, MAX_RECORD_BYTES
from hebspace_cli.text.batch import Bytes, Ints

LINE_FEED, RETURN = b"\n\r"
BULK_BYTES = 4096  # a producer that writes this much at once is not waiting for an answer
LINGER_SECONDS = 0.02


class LineTooLong(Exception):
    pass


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


def whole_lines(chunks: Iterable[bytes], at_least: int) -> Iterator[bytes]:
    """Blocks that end with a line, each as soon as `at_least` bytes are waiting."""
    parts: list[bytes | memoryview] = []
    waiting = open_line = 0
    for chunk in chunks:
        cut = chunk.rfind(b"\n") + 1
        if open_line + (chunk.find(b"\n") if cut else len(chunk)) > MAX_RECORD_BYTES:
            if waiting > open_line:
                yield b"".join(parts)[: waiting - open_line]
            raise LineTooLong
        open_line = len(chunk) - cut if cut else open_line + len(chunk)
        waiting += len(chunk)
        if cut and waiting >= at_least:
            block = b"".join([*parts, memoryview(chunk)[:cut]])
            parts, waiting = [chunk[cut:]], open_line
            yield block
        else:
            parts.append(chunk)
    if waiting:
        block = b"".join(parts)
        parts.clear()
        yield block


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == LINE_FEED))


def line_spans(data: Bytes) -> tuple[Ints, Ints]:
    """Where each line starts and ends, less its LF or CRLF and a BOM, which `cat` can bury."""
    ends = np.flatnonzero(data == LINE_FEED)
    if len(data) and data[-1] != LINE_FEED:
        ends = np.append(ends, len(data))
    starts = np.concatenate([[0], ends + 1])[:-1]
    marked = np.flatnonzero(ends - starts >= len(BOM_UTF8))
    for index, byte in enumerate(BOM_UTF8):
        marked = marked[data[starts[marked] + index] == byte]
    starts[marked] += len(BOM_UTF8)
    return starts, ends - ((ends > starts) & (data[ends - 1] == RETURN))
