"""A batch as one string for a tokenizer, with the way back to its bytes."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.text import symbols as alphabet
from hebspace_cli.text.batch import Flags, Ints, Texts
from hebspace_cli.text.patterns import GERESH, LETTER, MARK, SENTENCE_BREAK

Codes = NDArray[np.uint32]

TABLE_SIZE = 0x10000  # every character of interest is in the Basic Multilingual Plane
DROPPED = 0xFFFF  # not a character
UNIFIED = (alphabet.GERESH, alphabet.QUOTE, alphabet.SPACE)  # whose variants a model never sees
LINE_BREAK = re.compile(r"[\r\n]+")


@dataclass(frozen=True)
class Characters:
    text: str
    codes: Codes
    positions: Ints  # the byte at which each character starts
    rows: Ints  # text `i` is `text[rows[i]:rows[i + 1]]`

    @classmethod
    def of(cls, texts: Texts, *, plain: bool) -> "Characters":
        """`plain` drops niqqud and direction marks, and gives look-alikes their usual form."""
        whole = texts.decode(0, len(texts.data))
        codes = np.frombuffer(whole.encode("utf-32-le", "surrogatepass"), "<u4").copy()
        positions = np.flatnonzero((texts.data & 0xC0) != 0x80)
        codes[(codes >= 0xD800) & (codes < 0xE000)] = 0xFFFD  # tokenizers refuse lone surrogates
        if plain:
            codes = np.where(codes < TABLE_SIZE, _plain_forms().take(codes, mode="clip"), codes)
            kept = codes != DROPPED
            codes, positions = codes[kept], positions[kept]
        text = str(codes.data, "utf-32-le")
        return cls(text, codes, positions, np.searchsorted(positions, texts.offsets))

    def gaps(self) -> Ints:
        """Each letter that directly follows a Hebrew word, which may end in a mark or geresh."""
        letter, mark, geresh = (
            members(kind).take(self.codes, mode="clip") for kind in (LETTER, MARK, GERESH)
        )
        first = np.zeros(len(self.codes) + 1, np.bool_)
        first[self.rows] = True

        def after(flags: Flags) -> Flags:
            return np.roll(flags, 1) & ~first[:-1]

        in_word = letter | mark
        return np.flatnonzero(letter & after(in_word | (geresh & after(in_word))))

    def sentences(self, wanted: Ints) -> tuple[Ints, Ints]:
        return self._split(SENTENCE_BREAK, wanted)

    def lines(self, wanted: Ints) -> tuple[Ints, Ints]:
        return self._split(LINE_BREAK, wanted)

    def _split(self, separator: re.Pattern[str], wanted: Ints) -> tuple[Ints, Ints]:
        """The starts and ends of the pieces of each text that holds a wanted offset."""
        counts = np.diff(np.searchsorted(wanted, self.rows)).tolist()
        cuts = []
        for (start, end), count in zip(pairwise(self.rows.tolist()), counts, strict=True):
            if count:
                cuts.append(start)
                for match in separator.finditer(self.text[start:end]):
                    cuts += (start + match.start(), start + match.end())
                cuts.append(end)
        bounds = np.array(cuts, np.int64)
        return bounds[::2], bounds[1::2]


def plain_symbols(symbols: alphabet.Symbols, start: int, end: int) -> str:
    """A character for each symbol, in its plain form."""
    characters = []
    for at, code in enumerate(symbols.codes[start:end].tolist(), start):
        if code <= alphabet.LAST_LETTER:
            characters.append(chr(alphabet.ALEF + code - 1))
        elif code in UNIFIED:
            characters.append(alphabet.PLAIN_FORMS[code][0])
        else:
            spelled = symbols.data[symbols.positions[at] :][:4].tobytes()
            characters.append(spelled.decode(errors="replace")[0])
    return "".join(characters)


@cache
def members(pattern: str) -> Flags:
    everything = "".join(map(chr, range(TABLE_SIZE)))
    members = np.zeros(TABLE_SIZE, np.bool_)
    members[[match.start() for match in re.finditer(pattern, everything)]] = True
    return members


@cache
def _plain_forms() -> Codes:
    forms = np.arange(TABLE_SIZE, dtype=np.uint32)
    symbols = alphabet.SYMBOL_OF.astype(np.uint32)
    letters = (symbols > alphabet.EDGE) & (symbols <= alphabet.LAST_LETTER)
    forms[letters] = alphabet.ALEF + symbols[letters] - 1
    forms[symbols == alphabet.INVISIBLE] = DROPPED
    for symbol in UNIFIED:
        forms[symbols == symbol] = ord(alphabet.PLAIN_FORMS[symbol][0])
    return forms
