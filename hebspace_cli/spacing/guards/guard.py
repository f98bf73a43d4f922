"""What a guard is.

Most are patterns over a *sketch* of the text: a byte of Windows-1255 for each symbol, so that
niqqud and direction marks are gone and a match's offsets are symbols. ASCII stands as written,
except that two backticks are one „ and two apostrophes one ”. Every line ends in a bare \\n.

Patterns hold the GIL, so each names clues, and runs only where an edit has one nearby. A pattern
must take linear time: a match that fails has to stop at the next place where one could start.
"""

import re
import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from hebspace_cli.text.batch import Flags

ENCODING = "cp1255"
TOKEN, LINE, TEXT = range(3)  # what a guard reads: the edit's run of non-blanks, line or text

HEBREW = "".join(map(chr, range(ord("א"), ord("ת") + 1)))
LATIN, LOWER, DIGITS = string.ascii_letters, string.ascii_lowercase, string.digits
WORD = HEBREW + LATIN + DIGITS + "_"

Span = tuple[int, int]
Clue = tuple[str, ...]  # for up to three symbols in a row, the characters that each may be


@dataclass(frozen=True, eq=False)
class Guard:
    """A kind of span that no edit may enter. One that a kernel finds has no `finds`."""

    name: str
    description: str
    example: str
    scope: int = TOKEN
    clues: tuple[Clue, ...] = ()
    # A pattern protects its match or, if it has one, its group `span`. A function gives its
    # spans in order of their starts.
    finds: str | Callable[[bytes], Iterable[Span]] | None = None
    edges: bool = False  # whether no space may touch the span either
    indented: bool = False  # whether it protects only the lines that `looks_like_code` picks

    @cached_property
    def spans(self) -> Callable[[bytes], Iterable[Span]]:
        if not isinstance(self.finds, str):
            assert self.finds
            return self.finds
        search, group = compiled(self.finds).finditer, "span" if "<span>" in self.finds else 0
        return lambda sketch: (match.span(group) for match in search(sketch))


@cache
def compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(ENCODING), re.MULTILINE)


def runs_with(member: str, sign: str) -> str:
    """A pattern for each whole run of `member` that holds `sign`."""
    return f"(?=(?:{member})*?(?:{sign}))(?P<span>{member}++)|{member}++"


def covered(places: np.ndarray, removes: Flags, bounds: list[int]) -> Flags:
    """Which edits fall in any range of `bounds`, a flat list of starts and ends.

    These count in halves: 2n is the gap before symbol n, and 2n + 1 the symbol itself.
    """
    starts, ends = np.sort(np.array(bounds, np.int64).reshape(-1, 2).T)
    halves = 2 * places.astype(np.int64) + removes
    return starts.searchsorted(halves, "right") > ends.searchsorted(halves, "right")
