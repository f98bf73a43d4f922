"""Sets of symbols, and ways to look along a line, that rules and guards share."""

import numpy as np

from hebspace_cli.runtime.kernels import inline, int64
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
