"""Sets of symbols, and ways to look along a line, that rules and guards share."""

import numpy as np

from hebspace_cli.runtime.kernels import helper, inline, int64
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.symbols import (
    COLON,
    COMMA,
    DIGIT,
    EDGE,
    ELLIPSIS,
    EXCLAMATION,
    GERESH,
    LAST_LETTER,
    LATIN,
    NEWLINE,
    PERIOD,
    QUOTE,
    SEMICOLON,
    SPACE,
    Symbols,
    among,
    symbol_set,
)

LETTERS = (1 << LAST_LETTER + 1) - 2
ALPHANUMERIC = LETTERS | 1 << DIGIT | 1 << LATIN
QUOTES = 1 << GERESH | 1 << QUOTE
DOTS = 1 << PERIOD | 1 << ELLIPSIS
STOPS = DOTS | 1 << COMMA | 1 << EXCLAMATION | 1 << COLON | 1 << SEMICOLON
NEVER_LAST = symbol_set("כמנצ")  # they have final forms; so has פ, but it ends loanwords
LINE_ENDS = 1 << EDGE | 1 << NEWLINE
NEXT_LINE, SOME_LINES = 150, 1200


@inline
def byte_at(symbols: Symbols, at: int) -> int:
    """The first byte of a symbol as it was written."""
    return int64(symbols.data[symbols.positions[at]]) if symbols.codes[at] else 0


@inline
def is_capitalised(symbols: Symbols, at: int) -> bool:
    return 0x41 <= byte_at(symbols, at) <= 0x5A and 0x61 <= byte_at(symbols, at + 1) <= 0x7A


@inline
def run_end(codes: Bytes, at: int, members: int) -> int:
    """The first symbol from `at` on that is not one of `members`."""
    while among(codes[np.uint64(at)], members):
        at += 1
    return at


@inline
def run_start(codes: Bytes, at: int, members: int) -> int:
    """Where the run of `members` that ends before `at` starts."""
    while among(codes[np.uint64(at - 1)], members):
        at -= 1
    return at


@helper
def is_scrambled(symbols: Symbols, mark: int, wary: bool) -> bool:
    """Whether a mark is among lines that start with a stop, as some PDF extractors leave them.

    Their other marks and their numbers are then out of order too. A `wary` caller also counts a
    line close by that starts with one space. A direction mark beside a stop shows a sound order.
    """
    codes, positions = symbols.codes, symbols.positions
    if positions[mark + 1] - positions[mark] > 3:
        return False
    for step in (-1, 1):
        for at in range(mark, mark + step * SOME_LINES, step):
            if codes[at] == NEWLINE or (codes[at] == EDGE and step < 0):
                first = at + 1 + (codes[at + 1] == SPACE)
                stop = PERIOD <= codes[first] <= COMMA
                if stop and first != mark and not among(codes[first + 1], STOPS | 1 << DIGIT):
                    return True
                spaced = codes[at] == NEWLINE and first > at + 1 and codes[first] != SPACE
                if wary and spaced and abs(at - mark) < NEXT_LINE:
                    return True
            if codes[at] == EDGE:
                break
    return False
