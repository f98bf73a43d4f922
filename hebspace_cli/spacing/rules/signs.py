"""A word that follows a symbol. Emoji are not among them: writers set those tight."""

import numpy as np

from hebspace_cli.runtime.kernels import helper, int64
from hebspace_cli.spacing.marks import ALPHANUMERIC, LINE_ENDS, STOPS, byte_at
from hebspace_cli.spacing.rules.rule import rule
from hebspace_cli.text.keys import Key, listed
from hebspace_cli.text.symbols import BLANKS, DIGIT, OPEN, SPACE, Symbols, among

AFTER_SYMBOL = rule(
    "after-symbol",
    "After a unit or currency that follows a number, and after a bullet, a fraction or ©",
    "הנחה של 20%על הכול",
    "הנחה של 20% על הכול",
)
BEFORE_SYMBOL = rule(
    "before-symbol",
    "Between a word and ©, a fraction, or a currency that leads its number",
    "המחיר₪50 בלבד",
    "המחיר ₪50 בלבד",
)
AFTER_BOLD = rule(
    "after-bold",
    "After Markdown's bold text, if it ends in a stop",
    "**רכיבים:**קמח ומים",
    "**רכיבים:** קמח ומים",
)


def _as_written(characters: str) -> np.ndarray:
    return np.array([int.from_bytes(character.encode()) for character in characters], Key)


CURRENCIES, FRACTIONS = "$₪€£¥", "½⅓⅔¼¾⅕⅛"
UNITS = _as_written("%‰¢°℃" + CURRENCIES)
BULLETS = _as_written("•●○◦▪■◆◇◊♦►▸◄◂➢➤➔‣⁃∙·✓§©\uf0b7")  # the last is Word's, in a private font
TRAILERS = _as_written("®™©" + FRACTIONS)
LEADERS, PRICES = _as_written("©" + FRACTIONS), _as_written(CURRENCIES)
STAR, UNDERSCORE = b"*_"
LONGEST_BOLD = 200


@helper
def _written(symbols: Symbols, symbol: int) -> Key:
    data, first = symbols.data, int64(symbols.positions[symbol])
    written = Key(data[first])
    for at in range(first + 1, first + 1 + (data[first] >= 0xC0) + (data[first] >= 0xE0)):
        written = written << Key(8) | Key(data[at])
    return written


@helper
def starts_symbol(symbols: Symbols, place: int) -> bool:
    """Whether the symbol at `place` is one that a space precedes."""
    written, then = _written(symbols, place), symbols.codes[place + 1]
    return listed(written, LEADERS) or (then == DIGIT and listed(written, PRICES))


@helper
def ends_symbol(symbols: Symbols, place: int) -> bool:
    """Whether the symbol before `place` is one that a space follows."""
    codes, written = symbols.codes, _written(symbols, place - 1)
    if listed(written, UNITS):
        return codes[place - 2 - (codes[place - 2] == SPACE)] == DIGIT
    # A dot between letters may mark syllables or gender.
    bullet = listed(written, BULLETS) and not among(codes[place - 2], ALPHANUMERIC)
    return bullet or (listed(written, TRAILERS) and not among(codes[place - 2], STOPS))


@helper
def ends_bold(symbols: Symbols, place: int) -> bool:
    """Whether a stop and two or three stars or underscores end at `place`, and close as many."""
    codes, star, size = symbols.codes, byte_at(symbols, place - 1), 1
    while size < 3 and byte_at(symbols, place - size - 1) == star:
        size += 1
    if star in (STAR, UNDERSCORE) and size > 1 and among(codes[place - size - 1], STOPS):
        for at in range(place - size - 2, place - LONGEST_BOLD, -1):
            if among(codes[at], LINE_ENDS):
                break
            if byte_at(symbols, at) == star:
                opens = among(codes[at - size], BLANKS | 1 << OPEN)
                opens &= not among(codes[at + 1], BLANKS)
                return opens and byte_at(symbols, at - size + 1) == byte_at(symbols, at - 1) == star
    return False
