"""Cutting a stream of bytes into blocks of whole lines. Only LF ends a line."""

from collections.abc import Iterable, Iterator

import numpy as np

from hebspace_cli.runtime.kernels import helper, int64, kernel
from hebspace_cli.runtime.kernels.vectors import WIDTH, bits_equal, count_bits, lowest_bit
from hebspace_cli.shards.formats.batches import MAX_RECORD_BYTES
from hebspace_cli.text.batch import Bytes

LINE_FEED, RETURN = b"\n\r"
BOM = 0xEFBBBF


class LineTooLong(Exception):
    pass


def whole_lines(chunks: Iterable[bytes], at_least: int) -> Iterator[memoryview]:
    """Blocks that end with a line, each as soon as `at_least` bytes are waiting."""
    parts: list[bytes] = []
    waiting = open_line = 0
    for chunk in chunks:
        cut = chunk.rfind(b"\n") + 1
        if open_line + (chunk.find(b"\n") if cut else len(chunk)) > MAX_RECORD_BYTES:
            if waiting > open_line:
                yield memoryview(b"".join(parts))[: waiting - open_line]
            raise LineTooLong
        open_line = len(chunk) - cut if cut else open_line + len(chunk)
        waiting += len(chunk)
        parts.append(chunk)
        if cut and waiting >= at_least:
            # Python joins a megabyte of whole `bytes` without the GIL.
            block = memoryview(b"".join(parts))[: waiting - open_line]
            parts, waiting = [chunk[cut:]], open_line
            yield block
    if waiting:
        block = memoryview(b"".join(parts))
        parts.clear()
        yield block


@kernel
def count_bytes(data: Bytes, byte: int) -> int:
    count = at = 0
    while at + WIDTH <= len(data):
        count += count_bits(bits_equal(data, at, byte))
        at += WIDTH
    while at < len(data):
        count += data[np.uint64(at)] == byte
        at += 1
    return count


def count_lines(data: Bytes) -> int:
    return count_bytes(data, LINE_FEED) + bool(len(data) and data[-1] != LINE_FEED)


@helper
def line_at(data: Bytes, start: int) -> tuple[int, int, int]:
    """Its start and end, less its LF or CRLF and a BOM, which `cat` can bury; the next's start."""
    stop, bits = start, int64(0)
    while not bits and stop + WIDTH <= len(data):
        bits = bits_equal(data, stop, LINE_FEED)
        stop += lowest_bit(bits) if bits else WIDTH
    while stop < len(data) and data[stop] != LINE_FEED:
        stop += 1
    if stop - start >= 3:
        start += 3 * (data[start] << 16 | data[start + 1] << 8 | data[start + 2] == BOM)
    return start, stop - ((stop > start) & (data[stop - 1] == RETURN)), stop + 1
