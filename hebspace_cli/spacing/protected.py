"""Spans that no space may enter: addresses, file names, handles, hashtags, tags and code.

Entities, numbers, times and other scripts need no span: an entity is one symbol, and every edit
has a Hebrew word beside it. The scan resumes after each span, so it takes linear time.
"""

import numpy as np

from hebspace_cli.runtime.kernels import inline, lean, lean_kernel, wide
from hebspace_cli.spacing.alphabet import (
    BLANKS,
    COLON,
    DIGIT,
    EDGE,
    GERESH,
    HYPHEN,
    LAST_LETTER,
    LATIN,
    MARGIN,
    NEWLINE,
    OPEN,
    PERIOD,
    QUOTE,
    SIGN,
    SLASH,
    SPACE,
    Symbols,
    among,
    ascii_key,
)
from hebspace_cli.spacing.texts import Bytes, Flags

HASH, AT, LESS, GREATER, BACKTICK, EQUALS, UNDERSCORE, BACKSLASH, BRACE = b"#@<>`=_\\{"
CODE_ELEMENTS = tuple(map(ascii_key, ("code", "pre", "script", "style")))
ALPHANUMERIC = (1 << LAST_LETTER + 1) - 2 | 1 << DIGIT | 1 << LATIN
HASHTAG = ALPHANUMERIC | 1 << GERESH | 1 << QUOTE
ADDRESS = ALPHANUMERIC | 1 << PERIOD | 1 << HYPHEN | 1 << SIGN
UNBROKEN = ~BLANKS
TRIGGERS = 1 << SIGN | 1 << SLASH | 1 << LATIN | 1 << GERESH | 1 << QUOTE
LONGEST_EXTENSION = 5
LONGEST_QUOTED = 500


def protected_places(symbols: Symbols) -> Flags:
    """For each symbol, whether a space before it would fall inside a protected span."""
    inside = np.zeros(len(symbols.codes), np.bool_)
    _mark(symbols, inside)
    return inside


@lean_kernel
def _mark(symbols: Symbols, inside: Flags) -> None:
    codes = symbols.codes
    at = floor = wide(MARGIN)
    while at < len(codes) - MARGIN:
        if among(codes[np.uint64(at)], TRIGGERS):
            start, end = _span_at(symbols, at, floor)
            if end > at:
                for place in range(start + 1, end):
                    inside[place] = True
                at, floor = end - 1, end - 1
        at += 1


@lean
def _span_at(symbols: Symbols, at: int, floor: int) -> tuple[int, int]:
    """The span that the symbol at `at` gives away, reaching back no further than `floor`."""
    codes = symbols.codes
    code, byte = codes[at], byte_at(symbols, at)
    before, after = codes[at - 1], codes[at + 1]
    unbroken = False
    if code == LATIN:
        unbroken = (
            before == PERIOD and not among(codes[at - 2], BLANKS) and _is_extension(symbols, at)
        )
    elif code == SLASH:
        if before == COLON and after == SLASH:
            return _back(codes, at - 1, floor, 1 << LATIN), _forward(codes, at, UNBROKEN)
        unbroken = (before == LATIN or after == LATIN) and _is_path(codes, at, floor)
    elif code != SIGN:
        return at, _end_of_code(symbols, at)
    elif byte == HASH and among(after, ALPHANUMERIC):
        end = _forward(codes, at + 1, HASHTAG)
        while codes[end] == SIGN and byte_at(symbols, end) == UNDERSCORE:
            end = _forward(codes, end + 1, HASHTAG)
        return at, end
    elif byte == AT and among(after, ALPHANUMERIC):
        return _back(codes, at, floor, ADDRESS), _forward(codes, at, ADDRESS)
    elif byte == LESS and (after in (LATIN, SLASH) or byte_at(symbols, at + 1) == ord("!")):
        return at, _end_of_markup(symbols, at)
    elif byte in (UNDERSCORE, BACKSLASH):
        unbroken = among(before, ALPHANUMERIC | 1 << COLON) and among(after, ALPHANUMERIC)
        unbroken |= after == LATIN
    elif byte in (EQUALS, BRACE):
        unbroken = before == LATIN or (byte == BRACE and after in (LATIN, QUOTE, SIGN))
    if unbroken:
        return _back(codes, at, floor, UNBROKEN), _forward(codes, at, UNBROKEN)
    return at, at


@inline
def byte_at(symbols: Symbols, at: int) -> int:
    """The first byte of a symbol as it was written."""
    return wide(symbols.data[symbols.positions[at]]) if symbols.codes[at] else 0


@inline
def is_capitalised(symbols: Symbols, at: int) -> bool:
    first, second = byte_at(symbols, at), byte_at(symbols, at + 1)
    return ord("A") <= first <= ord("Z") and ord("a") <= second <= ord("z")


@inline
def _forward(codes: Bytes, at: int, members: int) -> int:
    while among(codes[at], members):
        at += 1
    return at


@inline
def _back(codes: Bytes, at: int, floor: int, members: int) -> int:
    while at > floor and among(codes[at - 1], members):
        at -= 1
    return at


@lean
def _is_extension(symbols: Symbols, at: int) -> bool:
    """Whether the Latin letters after a dot end a file name or a domain."""
    end = at
    while end - at <= LONGEST_EXTENSION and symbols.codes[end] in (LATIN, DIGIT):
        end += 1
    return 2 <= end - at <= LONGEST_EXTENSION and not is_capitalised(symbols, at)


@lean
def _is_path(codes: Bytes, at: int, floor: int) -> bool:
    """Whether a slash beside a Latin letter starts its word or has another close by."""
    if among(codes[at - 1], BLANKS):
        return True
    for step in (-1, 1):
        other = at + step
        while other >= floor and abs(other - at) < MARGIN and not among(codes[other], BLANKS):
            if codes[other] == SLASH:
                return True
            other += step
    return False


@lean
def _end_of_code(symbols: Symbols, at: int) -> int:
    """Where a fence, a backticked span or a string literal that opens at `at` ends, else `at`."""
    codes, byte = symbols.codes, byte_at(symbols, at)
    if _is_fence(symbols, at):
        at += 2
        while codes[at] != EDGE and not _is_fence(symbols, at):
            at += 1
        return at + 2 if codes[at] != EDGE else at
    before = at - 2 if codes[at - 1] == SPACE else at - 1
    assigned = codes[before] == SIGN and byte_at(symbols, before) == EQUALS
    argument = codes[at - 1] == OPEN and codes[at - 2] == LATIN
    if assigned or argument or (byte == BACKTICK and among(codes[at - 1], BLANKS | 1 << OPEN)):
        for end in range(at + 1, at + LONGEST_QUOTED):
            if codes[end] in (EDGE, NEWLINE):
                break
            if codes[end] == codes[at] and byte_at(symbols, end) == byte:
                return end + 1
    return at


@inline
def _is_fence(symbols: Symbols, at: int) -> bool:
    # The first two backticks were read as one quote.
    three = symbols.codes[at] == QUOTE and symbols.codes[at + 1] == GERESH
    return three and byte_at(symbols, at) == BACKTICK


@lean
def _end_of_markup(symbols: Symbols, start: int) -> int:
    """Where the tag at `start` ends, or the whole element if it holds code; else `start`."""
    codes = symbols.codes
    name = _tag_name(symbols, start + 1)
    tag_end = start
    at = start + 1
    while codes[at] != EDGE:
        byte = byte_at(symbols, at) if codes[at] == SIGN else 0
        if byte == GREATER and tag_end == start:
            tag_end = at + 1
            if name not in CODE_ELEMENTS:
                break
        elif byte == LESS:
            closes = codes[at + 1] == SLASH
            if tag_end == start or _tag_name(symbols, at + 1 + closes) in CODE_ELEMENTS:
                return at if tag_end > start else start
        at += 1
    return tag_end


@lean
def _tag_name(symbols: Symbols, at: int) -> int:
    name = 0
    for place in range(at, at + 7):
        if symbols.codes[place] != LATIN:
            break
        name = name << 8 | byte_at(symbols, place) | 0x20
    return name
