"""JSON strings in compiled code: decoding them, and finding a decoded position in the raw text."""

import numpy as np

from hebspace_cli.runtime.kernels import helper, inline, kernel
from hebspace_cli.shards.formats.batches import NOT_JSON, NOT_UTF8
from hebspace_cli.shards.formats.utf8 import sequence_width
from hebspace_cli.text.batch import Bytes, Ints

QUOTE, BACKSLASH, LETTER_U = b'"\\u'
HEBREW_ESCAPE = int.from_bytes(b"\\u05", "little")

# Both are negative for a byte that does not belong.
HEX_DIGITS = np.full(256, -1, np.int64)
HEX_DIGITS[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
SHORT_ESCAPES = np.full(256, -1, np.int64)
SHORT_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')


@inline
def _code_unit(data: Bytes, at: int, end: int) -> int:
    """The value of the `\\uXXXX` at `at`; negative if there is none."""
    if at + 6 > end or data[at] != BACKSLASH or data[at + 1] != LETTER_U:
        return -1
    high = HEX_DIGITS[data[at + 2]] << 12 | HEX_DIGITS[data[at + 3]] << 8
    return high | HEX_DIGITS[data[at + 4]] << 4 | HEX_DIGITS[data[at + 5]]


@inline
def _hebrew_escape(data: Bytes, at: int, end: int) -> int:
    """The last byte, in UTF-8, of a `\\u05c0` to `\\u05ff` at `at`; negative if there is none."""
    if at + 6 > end:
        return -1
    head = 0
    for index in range(4):
        head |= data[np.uint64(at + index)] << 8 * index
    low = HEX_DIGITS[data[np.uint64(at + 4)]] << 4 | HEX_DIGITS[data[np.uint64(at + 5)]]
    return low & 0xBF if head == HEBREW_ESCAPE and low >= 0xC0 else -1


@inline
def _escape(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point of the escape at `at`, negative if it is invalid, and its raw length."""
    code = _code_unit(data, at, end)
    if code < 0:
        return (SHORT_ESCAPES[data[at + 1]] if at + 1 < end else -1), 2
    if 0xD800 <= code < 0xDC00:
        low = _code_unit(data, at + 6, end)
        if 0xDC00 <= low < 0xE000:
            return 0x10000 + ((code - 0xD800) << 10) + low - 0xDC00, 12
    return code, 6


@inline
def _utf8_width(code: int) -> int:
    return 1 if code < 0x80 else 2 if code < 0x800 else 3 if code < 0x10000 else 4


@helper
def decode_string(data: Bytes, at: int, end: int, out: Bytes, size: int) -> tuple[int, int]:
    """Append the string whose content starts at `at` to `out[:size]`.

    Returns the position past its closing quote, or a negated verdict, and the new size.
    """
    while at < end:
        byte = data[np.uint64(at)]
        if byte == 0xD7 and at + 1 < end and data[np.uint64(at + 1)] & 0xC0 == 0x80:  # Hebrew
            out[np.uint64(size)] = byte
            out[np.uint64(size + 1)] = data[np.uint64(at + 1)]
            at += 2
            size += 2
        elif byte == QUOTE:
            return at + 1, size
        elif byte == BACKSLASH and _hebrew_escape(data, at, end) >= 0:
            out[np.uint64(size + 1)] = _hebrew_escape(data, at, end)
            out[np.uint64(size)] = 0xD7
            at += 6
            size += 2
        elif byte == BACKSLASH:
            code, length = _escape(data, at, end)
            if code < 0:
                break
            width = _utf8_width(code)
            for index in range(width - 1, 0, -1):
                out[np.uint64(size + index)] = 0x80 | code & 0x3F
                code >>= 6
            out[np.uint64(size)] = code if width == 1 else (0xF00 >> width) & 0xFF | code
            at += length
            size += width
        elif byte < 0x20:
            break
        elif byte < 0x80:
            out[np.uint64(size)] = byte
            at += 1
            size += 1
        else:
            width = sequence_width(data, at, end)
            if width == 0:
                return -NOT_UTF8, size
            for index in range(width):
                out[size + index] = data[at + index]
            at += width
            size += width
    return -NOT_JSON, size


@kernel
def locate(data: Bytes, starts: Ints, distances: Ints, found: Ints) -> None:
    """For each string start, the raw position `distance` decoded bytes into that string.

    Distances ascend within a string, so each string is walked once.
    """
    at = decoded = 0
    for index in range(len(starts)):
        if index == 0 or starts[index] != starts[index - 1]:
            at, decoded = starts[index], 0
        while decoded < distances[index]:
            if data[np.uint64(at)] != BACKSLASH:
                at += 1
                decoded += 1
            elif _hebrew_escape(data, at, len(data)) >= 0:
                at += 6
                decoded += 2
            else:
                code, length = _escape(data, at, len(data))
                at += length
                decoded += _utf8_width(code)
        found[index] = at
