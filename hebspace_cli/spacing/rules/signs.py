"""A word that follows a symbol. Emoji are not among them: writers set those tight."""

import numpy as np

from hebspace_cli.runtime.kernels import helper, int64
from hebspace_cli.spacing.marks import ALPHANUMERIC, LINE_ENDS, STOPS, byte_at
from hebspace_cli.spacing.rules.rule import rule
from hebspace_cli.text.keys import Key, listed
from hebspace_cli.text.symbols import BLANKS, DIGIT, SPACE, Symbols, among

AFTER_SYMBOL = rule(
    "after-symbol",
    "After a unit or currency that follows a number, and after a bullet, a fraction or ©",
    "הנחה של 20%על הכול",
    "הנחה של 20% על הכול",
)
AFTER_BOLD = rule(
    "after-bold",
    "After Markdown's bold text, if it ends in a stop",
    "**רכיבים:**קמח ומים",
    "**רכיבים:** קמח ומים",
)


def _as_written(characters: str) -> np.ndarray:
    return np.array([int.from_bytes(character.encode()) for character in characters], Key)


UNITS = _as_written("%‰$₪€£¥¢°℃")
BULLETS = _as_written("•●○◦▪■◆◊♦►▸➢➤‣∙·✓©")
TRAILERS = _as_written("®™½⅓⅔¼¾⅕⅛")
STAR = ord("*")
LONGEST_BOLD = 200


@helper
def ends_symbol(symbols: Symbols, place: int) -> bool:
    """Whether the symbol before `place` is one that a space follows."""
    codes, data = symbols.codes, symbols.data
    first = int64(symbols.positions[place - 1])
    written = Key(data[first])
    for at in range(first + 1, first + 1 + (data[first] >= 0xC0) + (data[first] >= 0xE0)):
        written = written << Key(8) | Key(data[at])
    if listed(written, UNITS):
        return codes[place - 2 - (codes[place - 2] == SPACE)] == DIGIT
    # A dot between letters may mark syllables or gender.
    bullet = listed(written, BULLETS) and not among(codes[place - 2], ALPHANUMERIC)
    return bullet or (listed(written, TRAILERS) and not among(codes[place - 2], STOPS))


@helper
def ends_bold(symbols: Symbols, place: int) -> bool:
    """Whether a stop and two asterisks stand before `place`, and close two earlier ones."""
    codes = symbols.codes
    if byte_at(symbols, place - 1) != STAR or not among(codes[place - 3], STOPS):
        return False
    if byte_at(symbols, place - 2) == STAR:
        for at in range(place - 4, place - LONGEST_BOLD, -1):
            if among(codes[at], LINE_ENDS):
                break
            if byte_at(symbols, at) == STAR:
                opens = among(codes[at - 2], BLANKS) and not among(codes[at + 1], BLANKS)
                return opens and byte_at(symbols, at - 1) == STAR
    return False
