"""Texts that lie in spans of a buffer, and may not be UTF-8."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hebspace_cli.edits import Edits, Splices
from hebspace_cli.runtime.kernels import helper, kernel
from hebspace_cli.text.batch import BATCH_BYTES, Bytes, Flags, Ints, Texts

ROW_BYTES = 16  # what a row is taken to hold beside its text, so that empty ones fill a batch too
Find = Callable[[Texts], Edits]
Each = Callable[..., Iterable[Any]]  # `map`, or that of a pool of threads


class Gathered(NamedTuple):
    texts: Texts  # one for each valid span
    valid: Flags  # one for each span
    starts: Ints  # where each text lay in the buffer

    def in_buffer(self, positions: Ints) -> Ints:
        """Positions in `texts.data` as positions in the buffer."""
        found = self.texts.rows_at(positions)
        return positions - self.texts.offsets[found] + self.starts[found]


def gather(data: Bytes, starts: Ints, ends: Ints) -> Gathered:
    """The spans of `data` that are valid UTF-8, end to end."""
    texts = take(data, starts, ends)
    valid = np.empty(len(starts), np.bool_)
    if _count_invalid(texts.data, texts.offsets, valid):
        starts = starts[valid]
        texts = take(data, starts, ends[valid])
    return Gathered(texts, valid, starts)


def take(data: Bytes, starts: Ints, ends: Ints) -> Texts:
    """The spans of `data`, end to end."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    np.cumsum(ends - starts, out=offsets[1:])
    copied = np.empty(offsets[-1], np.uint8)
    _copy(data, starts, offsets, copied)
    return Texts(copied, offsets)


def batch_bounds(lengths: Ints) -> list[tuple[int, int]]:
    """Runs of rows with about a batch's bytes in each."""
    if not len(lengths):
        return []
    totals = np.cumsum(lengths + ROW_BYTES)
    count = round(int(totals[-1]) / BATCH_BYTES)
    cuts = np.searchsorted(totals, np.arange(1, count) * totals[-1] // max(count, 1)) + 1
    return list(pairwise(dict.fromkeys([0, *cuts.tolist(), len(lengths)])))


def find_splices(data: Bytes, starts: Ints, ends: Ints, find: Find) -> Splices:
    """The changes that ascending spans of `data` need."""
    found = []
    for first, last in batch_bounds(ends - starts):
        batch = gather(data, starts[first:last], ends[first:last])
        found.append(find(batch.texts).splices.moved(batch.in_buffer))
    return merged(found)


def merged(parts: list[Splices]) -> Splices:
    """Splices of one buffer, in order and once each."""
    if len(parts) == 1:
        return parts[0]
    none = np.zeros(0, np.int64)
    starts, first = np.unique(np.concatenate([none, *(p.starts for p in parts)]), True)
    return Splices(starts, np.concatenate([none, *(part.ends for part in parts)])[first])


@kernel
def _copy(data: Bytes, starts: Ints, offsets: Ints, copied: Bytes) -> None:
    for span in range(len(starts)):
        read, written = starts[span], offsets[span]
        for step in range(offsets[span + 1] - written):
            # Unsigned indexes spare the check for negative ones, so the loop vectorizes.
            copied[np.uint64(written + step)] = data[np.uint64(read + step)]


@kernel
def _count_invalid(data: Bytes, offsets: Ints, valid: Flags) -> int:
    # One pass over everything is the quickest, and nearly always enough.
    suspect = not _is_utf8(data, offsets[0], offsets[-1])
    for start in offsets:
        suspect |= start < len(data) and data[start] & 0xC0 == 0x80
    invalid = 0
    for text in range(len(valid)):
        valid[text] = not suspect or _is_utf8(data, offsets[text], offsets[text + 1])
        invalid += not valid[text]
    return invalid


@helper
def _is_utf8(data: Bytes, start: int, end: int) -> bool:
    """Each byte is judged by the three before it, with no branch, so the loop vectorizes."""
    wrong = False
    last = second = third = np.uint8(0)
    for step in range(end - start):
        byte = data[np.uint64(start + step)]
        continues = (byte >= 0x80) & (byte < 0xC0)
        wrong |= continues != ((last >= 0xC0) | (second >= 0xE0) | (third >= 0xF0))
        # Overlong forms, surrogates and code points past U+10FFFF.
        wrong |= (byte == 0xC0) | (byte == 0xC1) | (byte > 0xF4)
        wrong |= ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xED) & (byte > 0x9F))
        wrong |= ((last == 0xF0) & (byte < 0x90)) | ((last == 0xF4) & (byte > 0x8F))
        last, second, third = byte, last, second
    return not (wrong | (last >= 0xC0) | (second >= 0xE0) | (third >= 0xF0))
