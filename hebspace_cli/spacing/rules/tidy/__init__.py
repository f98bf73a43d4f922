"""The rules of `--tidy`, which alone may remove a space."""

import numpy as np

from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.runtime.kernels import int64, kernel
from hebspace_cli.spacing.marks import ALPHANUMERIC, LINE_ENDS, QUOTES, STOPS, run_end, run_start
from hebspace_cli.spacing.rules.tidy.moves import Moves
from hebspace_cli.spacing.rules.tidy.pairs import space_in_brackets, space_in_quotes
from hebspace_cli.spacing.rules.tidy.stops import space_after_prefix, space_before_mark
from hebspace_cli.spacing.rules.tidy.words import split_acronym, split_final, split_niqqud
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.symbols import (
    CLOSE,
    FINALS,
    HYPHEN,
    MARGIN,
    OPEN,
    QUOTE,
    SPACE,
    Symbols,
    among,
)
from hebspace_cli.text.words import Words

__all__ = ["Moves", "find_moves"]

AFTER_SPACE = STOPS | QUOTES | 1 << HYPHEN | 1 << CLOSE
BEFORE_SPACE = QUOTES | 1 << HYPHEN | 1 << OPEN


def find_moves(lexicon: Lexicon, parsed: Parsed) -> Moves:
    """In no order, and perhaps with repeats."""
    room = 2 * len(parsed.symbols.codes)  # a space may be claimed from both sides
    found = Moves._make(np.empty(room, kind) for kind in (np.int32, np.int32, np.uint8, np.bool_))
    return found.where(slice(_find_moves(lexicon, parsed.symbols, parsed.words, found)))


@kernel
def _find_moves(lexicon: Lexicon, symbols: Symbols, words: Words, found: Moves) -> int:
    codes, positions = symbols.codes, symbols.positions
    count = quoted_to = int64(0)
    end = int64(MARGIN)
    for word in range(len(words.starts) + 1):
        # Marks lie between words, and most words have one space between them.
        more = word < len(words.starts)
        start = int64(words.starts[np.uint64(word)]) if more else len(codes) - MARGIN
        for at in range(end, start if start - end > 1 else end):
            code = codes[np.uint64(at)]
            left, right = codes[np.uint64(at - 1)], codes[np.uint64(at + 1)]
            if not among(code, AFTER_SPACE * (left == SPACE) | BEFORE_SPACE * (right == SPACE)):
                continue
            if among(code, STOPS):
                count = space_before_mark(symbols, at, found, count)
            elif code == HYPHEN:
                count = space_after_prefix(symbols, at, found, count)
            elif not among(code, QUOTES):
                count = space_in_brackets(symbols, at, found, count)
            else:
                count = split_acronym(lexicon, symbols, at, found, count)
                loose = not (among(left, ALPHANUMERIC) or among(right, ALPHANUMERIC))
                if code == QUOTE and loose and at > quoted_to:
                    line = run_start(codes, at, ~LINE_ENDS)
                    quoted_to = run_end(codes, at, ~LINE_ENDS)
                    count = space_in_quotes(lexicon, symbols, line, quoted_to, found, count)
        if more:
            end = int64(words.ends[np.uint64(word)])
            if (end - start == 1) & among(codes[np.uint64(start)], FINALS):
                count = split_final(lexicon, symbols, words, word, found, count)
            width = positions[np.uint64(end + 1)] - positions[np.uint64(end)]
            if (width > 2) & (codes[np.uint64(end)] == SPACE):
                count = split_niqqud(lexicon, symbols, words, word, found, count)
    return count
