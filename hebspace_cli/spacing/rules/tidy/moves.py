"""What tidying finds: spaces to remove, and to put back on the right side of a mark."""

from typing import NamedTuple

from hebspace_cli.runtime.kernels import helper, int64
from hebspace_cli.spacing.marks import LETTERS, LINE_ENDS, byte_at
from hebspace_cli.text.batch import Bytes, Flags
from hebspace_cli.text.symbols import SPACE, Symbols, among, is_letter
from hebspace_cli.text.words import Indexes

WIDEST_GAP = 2  # a wider one aligns a column
NEAR = 100
EMBEDDING = tuple("\N{LEFT-TO-RIGHT EMBEDDING}".encode())


class Moves(NamedTuple):
    places: Indexes  # a space to remove, or a symbol that needs one before it
    marks: Indexes  # the symbol that each is about: edits that share one stand or fall together
    rules: Bytes
    removes: Flags

    def where(self, chosen: slice | Flags) -> "Moves":
        return Moves._make(column[chosen] for column in self)


@helper
def gap(symbols: Symbols, at: int, step: int) -> int:
    """How many spaces stand on one side of a symbol, or -1 if they are not ours to remove."""
    width, at = 0, at + step
    while width < WIDEST_GAP and byte_at(symbols, at) == 0x20:
        width, at = width + 1, at + step
    return -1 if among(symbols.codes[at], LINE_ENDS | 1 << SPACE) else width


@helper
def move(found: Moves, count: int, rule: int, mark: int, start: int, end: int, to: int) -> int:
    """Remove the spaces from `start` to `end`, and put one before `to` unless that is 0."""
    for at in range(start, end + (to > 0)):
        found.places[count], found.removes[count] = (at if at < end else to), at < end
        found.marks[count], found.rules[count] = mark, rule
        count += 1
    return count


@helper
def hebrew_from(codes: Bytes, at: int, step: int) -> bool:
    """Other scripts have their own habits, so a mark must be close to a Hebrew letter."""
    for other in range(at, at + step * NEAR, step):
        if among(codes[other], LINE_ENDS | LETTERS):
            return is_letter(codes[other])
    return False


@helper
def opens_embedding(symbols: Symbols, at: int) -> bool:
    """Whether pdftotext starts a left-to-right run here, whose parts it gives in visual order."""
    byte, data = int64(symbols.positions[at]), symbols.data
    after_one = byte - symbols.positions[at - 1] >= len(EMBEDDING)
    return after_one and (data[byte - 3], data[byte - 2], data[byte - 1]) == EMBEDDING
