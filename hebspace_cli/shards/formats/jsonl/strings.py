"""JSON strings in compiled code: decoding them, and finding a decoded position in the raw text."""

import numpy as np

from hebspace_cli.runtime.kernels import helper, inline, int64, kernel
from hebspace_cli.runtime.kernels.vectors import (
    WIDTH,
    bits_below,
    bits_equal,
    copy_wide,
    lowest_bit,
)
from hebspace_cli.shards.formats.jsonl.grammar import NOT_JSON, NOT_UTF8
from hebspace_cli.shards.formats.utf8 import copy_character, valid_run
from hebspace_cli.text.batch import Bytes, Ints

SPACE, QUOTE, BACKSLASH, LETTER_U = b' "\\u'
HIGH_SURROGATE = 0xD800 >> 10
LEADS = np.array([0, 0, 0xC0, 0xE0, 0xF0])  # of a UTF-8 character of each width

# Both are negative for a byte that does not belong.
HEX_DIGITS = np.full(256, -1, np.int64)
HEX_DIGITS[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
SHORT_ESCAPES = np.full(256, -1, np.int64)
SHORT_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')


@inline
def _code_unit(data: Bytes, at: int, end: int) -> int:
    """The value of the `\\uXXXX` at `at`; negative if there is none."""
    if at + 6 > end:
        return -1
    code = -((data[np.uint64(at)] ^ BACKSLASH) | (data[np.uint64(at + 1)] ^ LETTER_U))
    for index in range(2, 6):
        code = code << 4 | HEX_DIGITS[data[np.uint64(at + index)]]
    return code


@inline
def _escape(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """The escape at `at`: its code point, negative if invalid; its length, raw and in UTF-8."""
    code = _code_unit(data, at, end)
    if code < 0:
        return SHORT_ESCAPES[data[at + (at + 1 < end)]], 2, 1
    if code >> 10 == HIGH_SURROGATE:
        low = _code_unit(data, at + 6, end)
        if low >> 10 == HIGH_SURROGATE + 1:
            return 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF), 12, 4
    return code, 6, 1 + (code >= 0x80) + (code >= 0x800)


@helper
def decode_string(
    data: Bytes, at: int, end: int, out: Bytes, size: int, next_state: int
) -> tuple[int, int, int]:
    """Append the string whose content starts at `at` to `out[:size]`, which has WIDTH to spare.

    Returns the position past its closing quote, the new size, and `next_state` or a failure.
    """
    while at < end:
        if at + WIDTH <= len(data):
            # What ends the line is a control character, so no run passes `end`.
            copy_wide(data, at, out, size)
            stops = bits_equal(data, at, QUOTE) | bits_equal(data, at, BACKSLASH)
            run = valid_run(data, at, stops | bits_below(data, at, SPACE))
            at += run
            size += run
            if run >= WIDTH - 1:
                continue
        byte = data[np.uint64(at)]
        if byte == QUOTE:
            return at + 1, size, next_state
        if byte < SPACE:
            break
        if byte != BACKSLASH:
            width = copy_character(data, at, end, out, size)
            if width == 0:
                return at, size, NOT_UTF8
            at += width
            size += width
            continue
        code, length, width = _escape(data, at, end)
        if code < 0:
            break
        while width == 2:  # escaped Hebrew, and the spaces between its words
            out[np.uint64(size)], out[np.uint64(size + 1)] = 0xC0 | code >> 6, 0x80 | code & 0x3F
            at += 6
            size += 2
            if at < end and data[np.uint64(at)] == SPACE:
                out[np.uint64(size)] = SPACE
                at += 1
                size += 1
            code = _code_unit(data, at, end)
            width, length = 2 * ((code >= 0x80) & (code < 0x800)), 0
        at += length
        size += width
        for back in range(1, width + 1):
            out[size - back] = LEADS[width] | code if back == width else 0x80 | code & 0x3F
            code >>= 6
    return at, size, NOT_JSON


@kernel
def locate(data: Bytes, starts: Ints, offsets: Ints, positions: Ints, found: Ints) -> None:
    """Ascending positions in decoded strings, as positions in `data`, where those have `starts`."""
    at = decoded = string = int64(0)
    for index in range(len(positions)):
        while offsets[string] <= positions[index]:
            at, decoded = starts[string], offsets[string]
            string += 1
        while decoded < positions[index]:
            length = width = 1
            if data[np.uint64(at)] == BACKSLASH:
                _, length, width = _escape(data, at, len(data))
            elif at + WIDTH <= len(data):
                plain = lowest_bit(bits_equal(data, at, BACKSLASH) | 1 << WIDTH)
                length = width = min(plain, positions[index] - decoded)
            at += length
            decoded += width
        found[index] = at
