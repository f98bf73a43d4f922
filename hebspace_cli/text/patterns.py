"""The alphabet of `symbols` as regular expressions, for code that works on Python strings."""

import re
import unicodedata

import numpy as np

from hebspace_cli.text import symbols
from hebspace_cli.text.batch import Flags, Texts
from hebspace_cli.text.words import find_words


def _characters(chosen: Flags) -> str:
    return "".join(map(chr, np.flatnonzero(chosen).tolist()))


_FIRST = symbols.SYMBOL_OF & 0xFF  # a ligature's first letter
_LETTERS = _characters((_FIRST > symbols.EDGE) & (_FIRST <= symbols.LAST_LETTER))
_INVISIBLE = _characters(_FIRST == symbols.INVISIBLE)
_MARKS = "".join(c for c in _INVISIBLE if unicodedata.name(c).startswith("HEBREW"))
_GERESH = symbols.PLAIN_FORMS[symbols.GERESH]
_STOPS = "".join(
    symbols.PLAIN_FORMS[stop] for stop in (symbols.PERIOD, symbols.EXCLAMATION, symbols.ELLIPSIS)
)

LETTER = f"[{_LETTERS}]"
MARK = f"[{_MARKS}]"  # niqqud and cantillation
GERESH = f"[{_GERESH}]"
WORD_END = f"[{_LETTERS}{_MARKS}{_GERESH}]"
# A letter that a model may put a space before. A geresh that opens a quotation does not count.
GAP = re.compile(f"(?:(?<={LETTER}|{MARK})|(?<=(?:{LETTER}|{MARK}){GERESH})){LETTER}")
# A period after a lone letter or digit is an initial, an abbreviation or a list number.
SENTENCE_BREAK = re.compile(rf"(?<=[{_STOPS}])(?<!\b\w\.)\s+|[\r\n]\s*")
# JSON can hold half a surrogate pair, which Arrow and tokenizers refuse.
SURROGATE = re.compile("[\ud800-\udfff]")


def count_words(text: str) -> int:
    """As `fix` counts them. Whether a quote belongs to a word is beyond a pattern."""
    return len(find_words(symbols.read_symbols(Texts.of([text])).codes).starts)
