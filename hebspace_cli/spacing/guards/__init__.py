"""Spans that no space may enter: addresses, file names, handles, hashtags, tags and code.

Entities, numbers, times and other scripts need no span: an entity is one symbol, and every edit
has a Hebrew word beside it. The scan resumes after each span, so it takes linear time.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hebspace_cli.runtime.kernels import helper, inline, int64, kernel
from hebspace_cli.text.batch import Bytes, Flags
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.symbols import (
    BLANKS,
    COLON,
    DIGIT,
    EDGE,
    FINALS,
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
from hebspace_cli.text.words import Indexes, Words

HASH, AT, LESS, GREATER, BACKTICK, EQUALS, UNDERSCORE, BACKSLASH, BRACE = b"#@<>`=_\\{"
CODE_ELEMENTS = tuple(map(ascii_key, ("code", "pre", "script", "style")))
ALPHANUMERIC = (1 << LAST_LETTER + 1) - 2 | 1 << DIGIT | 1 << LATIN
HASHTAG = ALPHANUMERIC | 1 << GERESH | 1 << QUOTE
ADDRESS = ALPHANUMERIC | 1 << PERIOD | 1 << HYPHEN | 1 << SIGN
UNBROKEN = ~BLANKS
TRIGGERS = 1 << SIGN | 1 << SLASH | 1 << LATIN | 1 << GERESH | 1 << QUOTE
LONGEST_EXTENSION = 5
LONGEST_QUOTED = 500
NEARBY = 20  # words on each side that tell the direction


@dataclass(frozen=True)
class Guards:
    @classmethod
    def of(cls, patterns: Collection[str]) -> "Guards":
        return cls()

    def forbid(self, parsed: Parsed, places: Indexes, words: Indexes) -> Flags:
        """Which of the ascending `places`, each in or beside its word, no edit may touch."""
        symbols = parsed.symbols
        backwards = np.empty(len(places), np.bool_)
        _read_direction(symbols.codes, symbols.edges, parsed.words, words, backwards)
        in_ligature = symbols.positions[places] == symbols.positions[places - 1]
        in_run = _breaks_a_letter_run(symbols.codes, places)
        return backwards | in_ligature | in_run | protected_places(symbols)[places]


def _breaks_a_letter_run(codes: Bytes, places: Indexes) -> Flags:
    """Laughter and drawn-out words repeat a letter; no space belongs among the repeats."""
    same = codes[places[:, None] + np.arange(-3, 3)] == codes[places, None]
    # Two words can meet in three of a letter, but not in four.
    run = same[:, :4].all(axis=1) | same[:, 1:5].all(axis=1) | same[:, 2:].all(axis=1)
    return run & same[:, 2]


@kernel
def _read_direction(
    codes: Bytes, edges: Indexes, words: Words, chosen: Indexes, backwards: Flags
) -> None:
    """Visual-order Hebrew has its final letters first, where they look like seams."""
    row = 0
    for index in range(len(chosen)):
        word, direction = chosen[index], 0
        while edges[row + 1] < words.starts[word]:
            row += 1
        for other in range(max(0, word - NEARBY), min(len(words.starts), word + NEARBY + 1)):
            if edges[row] < words.starts[other] < edges[row + 1]:
                direction += among(codes[words.ends[other] - 1], FINALS)
                direction -= among(codes[words.starts[other]], FINALS)
        backwards[index] = direction < 0


def protected_places(symbols: Symbols) -> Flags:
    """For each symbol, whether a space before it would fall inside a protected span."""
    inside = np.zeros(len(symbols.codes), np.bool_)
    _mark(symbols, inside)
    return inside


@kernel
def _mark(symbols: Symbols, inside: Flags) -> None:
    codes = symbols.codes
    at = floor = int64(MARGIN)
    while at < len(codes) - MARGIN:
        if among(codes[np.uint64(at)], TRIGGERS):
            start, end = _span_at(symbols, at, floor)
            if end > at:
                for place in range(start + 1, end):
                    inside[place] = True
                at, floor = end - 1, end - 1
        at += 1


@helper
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
    return int64(symbols.data[symbols.positions[at]]) if symbols.codes[at] else 0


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


@helper
def _is_extension(symbols: Symbols, at: int) -> bool:
    """Whether the Latin letters after a dot end a file name or a domain."""
    end = at
    while end - at <= LONGEST_EXTENSION and symbols.codes[end] in (LATIN, DIGIT):
        end += 1
    return 2 <= end - at <= LONGEST_EXTENSION and not is_capitalised(symbols, at)


@helper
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


@helper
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


@helper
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


@helper
def _tag_name(symbols: Symbols, at: int) -> int:
    name = 0
    for place in range(at, at + 7):
        if symbols.codes[place] != LATIN:
            break
        name = name << 8 | byte_at(symbols, place) | 0x20
    return name
