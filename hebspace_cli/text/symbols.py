"""Text as the rules and the model see it: one small symbol for each visible character.

Niqqud and direction marks vanish, and every variant of a character becomes its plain form, so
nothing downstream can treat them differently or split a mark from its letter.
"""

import unicodedata
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.runtime.kernels import helper, inline, int64, kernel
from hebspace_cli.runtime.kernels.vectors import WIDTH, bits_below, eight_bytes, lowest_bit
from hebspace_cli.text.batch import Bytes, Ints, Texts

ALEF = ord("\N{HEBREW LETTER ALEF}")
EDGE = 0  # around each text; 1 to LAST_LETTER are the Hebrew letters
LAST_LETTER = 27
GERESH, QUOTE, SPACE, NEWLINE, DIGIT, LATIN, PERIOD, COMMA, EXCLAMATION, COLON = range(28, 38)
SEMICOLON, ELLIPSIS, HYPHEN, OPEN, CLOSE, SLASH, SIGN, OTHER = range(38, 46)
SYMBOLS = OTHER + 1
INVISIBLE = 255
INTRICATE = 254  # needs more than a look at two bytes
MARGIN = 64  # EDGE symbols at each end of a batch, so that looking around needs no bounds check

PLAIN_FORMS = {
    GERESH: "'`\N{HEBREW PUNCTUATION GERESH}\N{ACUTE ACCENT}\N{PRIME}"
    "\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}",
    QUOTE: '"\N{HEBREW PUNCTUATION GERSHAYIM}\N{DOUBLE PRIME}\N{DOUBLE LOW-9 QUOTATION MARK}'
    "\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}",
    SPACE: " \t\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{ZERO WIDTH SPACE}"
    "\N{MEDIUM MATHEMATICAL SPACE}\N{IDEOGRAPHIC SPACE}" + "".join(map(chr, range(0x2000, 0x200B))),
    NEWLINE: "\n\r\v\f\x85\N{LINE SEPARATOR}\N{PARAGRAPH SEPARATOR}",
    DIGIT: "0123456789",
    LATIN: "".join(c for c in map(chr, range(0x250)) if c.isalpha()),
    PERIOD: ".",
    COMMA: ",",
    EXCLAMATION: "!?",
    COLON: ":\N{HEBREW PUNCTUATION SOF PASUQ}",
    SEMICOLON: ";",
    ELLIPSIS: "\N{HORIZONTAL ELLIPSIS}",
    HYPHEN: "-\N{HEBREW PUNCTUATION MAQAF}\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{EN DASH}\N{EM DASH}",
    OPEN: "([",
    CLOSE: ")]",
    SLASH: "/",
    SIGN: "#$%&*+<=>@\\^_{|}~",
}
LIGATURES = {
    "\N{HEBREW LIGATURE YIDDISH DOUBLE VAV}": "וו",
    "\N{HEBREW LIGATURE YIDDISH VAV YOD}": "וי",
    "\N{HEBREW LIGATURE YIDDISH DOUBLE YOD}": "יי",
}


def _symbol_table() -> NDArray[np.uint16]:
    """By code point: its symbol and, in the high byte, a ligature's second letter."""
    table = np.full(0x10000, OTHER, np.uint16)
    for block in (range(0xA0, 0x370), range(0x590, 0x600), range(0x2000, 0x2070)):
        table[[c for c in block if unicodedata.category(chr(c)) in ("Mn", "Cf")]] = INVISIBLE
    table[ord("\N{ZERO WIDTH NO-BREAK SPACE}")] = INVISIBLE
    for symbol, characters in PLAIN_FORMS.items():
        table[list(map(ord, characters))] = symbol
    table[ALEF : ALEF + LAST_LETTER] = range(1, LAST_LETTER + 1)
    for form in (*LIGATURES, *map(chr, range(0xFB1D, 0xFB50))):
        plain = unicodedata.normalize("NFKD", form).translate(str.maketrans(LIGATURES))
        letters = [table[ord(c)] for c in plain if table[ord(c)] != INVISIBLE] or [INVISIBLE]
        table[ord(form)] = sum(symbol << 8 * place for place, symbol in enumerate(letters))
    return table


def _byte_pair_table() -> Bytes:
    """By a byte and the next: the symbol that starts there, or INTRICATE."""
    table = np.full((0x100, 0x100), INTRICATE, np.uint8)  # the second byte, then the first
    table[:, :0x80], table[:, 0x80:0xC0] = SYMBOL_OF[:0x80], INVISIBLE
    table[0x80:0xC0, 0xC0:0xE0] = np.minimum(SYMBOL_OF[:0x800], 0x100).reshape(0x20, 0x40).T
    table[(table == GERESH) | (table == EDGE)] = INTRICATE  # a ligature wrapped round to EDGE
    table[:, [AMPERSAND, ESCAPE]] = INTRICATE
    return table.ravel()


SYMBOL_OF = _symbol_table()


def symbols_of(word: str) -> list[int]:
    return [int(SYMBOL_OF[ord(character)]) for character in word]


def symbol_set(characters: str) -> int:
    """A bit set for `among`."""
    return sum({1 << symbol for symbol in symbols_of(characters)})


def ascii_key(text: str) -> int:
    """Up to seven ASCII characters as one number, for kernels to compare."""
    return int.from_bytes(text.encode("ascii"))


FINALS = symbol_set("ךםןףץ")
HAVE_FINALS = symbol_set("כמנפצ")  # each one is its final form plus 1
BLANKS = 1 << EDGE | 1 << SPACE | 1 << NEWLINE
QUOTE_ENTITIES = tuple(map(ascii_key, ("quot", "#34", "#034", "#x22", "#8221", "rdquo", "ldquo")))
GERESH_ENTITIES = tuple(map(ascii_key, ("apos", "#39", "#039", "#x27", "#8217", "rsquo")))
SPACE_ENTITIES = tuple(map(ascii_key, ("nbsp", "#160")))
AMPERSAND, HASH, ENTITY_END, ESCAPE, BRACKET = b"&#;\x1b["
LONGEST_ENTITY, LONGEST_COLOUR_CODE = 10, 40
SYMBOL_AT = _byte_pair_table()


@inline
def among(symbol: int, members: int) -> bool:
    return (members >> symbol) & 1 == 1


@inline
def is_letter(symbol: int) -> bool:
    return EDGE < symbol <= LAST_LETTER


class Symbols(NamedTuple):
    codes: Bytes
    positions: NDArray[np.int32]  # each symbol's first byte in `data`
    edges: NDArray[np.int32]  # the EDGE before the first text, and after each
    data: Bytes


def read_symbols(texts: Texts) -> Symbols:
    room = len(texts.data) + len(texts) + 2 * MARGIN
    codes, positions = np.empty(room, np.uint8), np.empty(room, np.int32)
    edges = np.empty(len(texts) + 1, np.int32)
    count = _read(texts.offsets, Symbols(codes, positions, edges, texts.data))
    return Symbols(codes[:count], positions[:count], edges, texts.data)


@kernel
def _read(offsets: Ints, symbols: Symbols) -> int:
    codes, positions, edges, data = symbols
    for count in range(MARGIN):
        codes[count], positions[count] = EDGE, 0
    count, edges[0] = int64(MARGIN), MARGIN - 1
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            at, count = _read_plain(symbols, at, end, count)
            symbol, width = _character(data, at, end)
            if symbol == GERESH and codes[count - 1] == GERESH:
                codes[count - 1], symbol = QUOTE, INVISIBLE
            if symbol > INVISIBLE:
                codes[count], positions[count] = symbol & 0xFF, at
                count += 1
                symbol >>= 8
            codes[count], positions[count] = symbol, at
            count += symbol != INVISIBLE
            at += width
        codes[count], positions[count], edges[row + 1] = EDGE, end, count
        count += 1
    for at in range(count, count + MARGIN):
        codes[at], positions[at] = EDGE, len(data)
    return count + MARGIN


@inline
def _read_plain(symbols: Symbols, at: int, end: int, count: int) -> tuple[int, int]:
    """Read on until something intricate, or nearly the end. Return where, and the new count."""
    codes, positions, _, data = symbols
    while at + WIDTH + 8 <= end:
        # From a mask of where characters start, so that none waits for the last one's width.
        starts = (bits_below(data, at, 0x80) | ~bits_below(data, at, 0xC0)) & (1 << WIDTH) - 1
        while starts:
            start = at + lowest_bit(starts)
            # Unsigned indexes spare the hottest loop Numba's check for negative ones.
            symbol = SYMBOL_AT[np.uint64(eight_bytes(data, start) & 0xFFFF)]
            if symbol == INTRICATE:
                return start, count
            codes[np.uint64(count)], positions[np.uint64(count)] = symbol, start
            count += symbol != INVISIBLE
            starts &= starts - 1
        at += WIDTH
    return at, count


@helper
def _character(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The entry of SYMBOL_OF for what starts at `at`, and its width in bytes."""
    lead = int64(data[at])
    if lead == AMPERSAND:
        return _entity(data, at, end)
    if lead == ESCAPE:
        return _colour_code(data, at, end)
    if lead < 0xC0:
        return int64(SYMBOL_OF[lead]) if lead < 0x80 else INVISIBLE, 1
    if lead < 0xE0 and at + 1 < end:
        return int64(SYMBOL_OF[(lead & 0x1F) << 6 | data[at + 1] & 0x3F]), 2
    if 0xE0 <= lead < 0xF0 and at + 2 < end:
        point = (lead & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F
        return int64(SYMBOL_OF[point]), 3
    return OTHER, 4


@helper
def _entity(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """An HTML entity is a single symbol, so no space can land inside it."""
    name = 0
    for at in range(start + 1, min(start + LONGEST_ENTITY, end)):
        byte = data[at]
        if byte == ENTITY_END and name:
            width = at + 1 - start
            if name in QUOTE_ENTITIES:
                return QUOTE, width
            if name in GERESH_ENTITIES:
                return GERESH, width
            return SPACE if name in SPACE_ENTITIES else OTHER, width
        if byte >= 0x80 or not (byte == HASH or DIGIT <= SYMBOL_OF[byte] <= LATIN):
            break
        name = name << 8 | byte
    return SIGN, 1


@helper
def _colour_code(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """A terminal's control sequence ends in a letter, which is no Latin word."""
    if start + 1 < end and data[start + 1] == BRACKET:
        for at in range(start + 2, min(start + LONGEST_COLOUR_CODE, end)):
            if not ord(" ") < data[at] < ord("@"):
                ends = data[at] < 0x80 and SYMBOL_OF[data[at]] == LATIN
                return (INVISIBLE, at + 1 - start) if ends else (OTHER, 1)
    return OTHER, 1
