"""One walk over a batch's edits, which applies the kernels' guards and lists the patterns' work."""

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.runtime.kernels import helper, inline, int64, kernel
from hebspace_cli.spacing.guards.citations import in_verse
from hebspace_cli.spacing.guards.direction import reads_backwards
from hebspace_cli.spacing.guards.guard import ENCODING, LINE, TEXT, TOKEN, Guard
from hebspace_cli.spacing.guards.tables import table_at
from hebspace_cli.spacing.marks import LINE_ENDS, run_end, run_start
from hebspace_cli.text.batch import Bytes, Flags, Ints
from hebspace_cli.text.symbols import (
    ALEF,
    BLANKS,
    EDGE,
    LAST_LETTER,
    NEWLINE,
    PLAIN_FORMS,
    QUOTE,
    SYMBOL_OF,
    SYMBOLS,
    Symbols,
    is_letter,
)
from hebspace_cli.text.words import Indexes, Words

Clues = NDArray[np.int64]  # by scope, place in a clue and character: a bit for each clue

GUARDS = (
    Guard("letter-run", "Four or more of one letter, as in laughter", "אני רוצההההההלכת הביתה"),
    Guard("ligature", "Two letters written as one character", "הוא קר\ufb4fכולם בבוקר"),
)


def _sketch_table() -> Bytes:
    """By a symbol and its first byte, its character in a sketch."""
    plain = dict.fromkeys(range(SYMBOLS), "·") | {s: forms[0] for s, forms in PLAIN_FORMS.items()}
    plain |= {letter + 1: chr(ALEF + letter) for letter in range(LAST_LETTER)}
    plain |= {int(SYMBOL_OF[ord(form)]): form for form in "\n׳״–+"} | {EDGE: "\n"}
    table = np.frombuffer("".join(plain.values()).encode(ENCODING), np.uint8).repeat(256)
    table = table.reshape(SYMBOLS, 256)
    table[SYMBOL_OF[:128], range(128)] = range(128)
    table[NEWLINE] = ord("\n")
    table[NEWLINE, ord("\r")] = ord("\r")
    return table


SKETCH = _sketch_table()
BACKTICK, APOSTROPHE, RETURN, LINE_FEED, BLANK = b"`'\r\n "
TWO_BACKTICKS, TWO_APOSTROPHES = "„”".encode(ENCODING)


@kernel
def survey(
    lexicon: Lexicon,
    symbols: Symbols,
    words: Words,
    places: Indexes,
    beside: Indexes,
    clues: Clues,
    forbidden: Flags,
    sketch: Bytes,
    jobs: Ints,
) -> int:
    """Fill `jobs` with rows of a scope, its start and end, and the clues found in it."""
    codes, edges = symbols.codes, symbols.edges
    count = row = text_start = text_end = line_start = line_end = token_end = table_end = int64(0)
    in_table = sketched = False
    for index in range(len(places)):
        place, word = int64(places[index]), int64(beside[index])
        new_text, new_line = place > text_end, place > line_end
        if new_text:
            while edges[row + 1] < place:
                row += 1
            text_start, text_end = int64(edges[row]) + 1, int64(edges[row + 1])
            first, last = int64(symbols.positions[text_start]), int64(symbols.positions[text_end])
            sketched = _may_span_lines(symbols.data, first, last)
            if sketched:
                _sketch(symbols, text_start, text_end, sketch)
                count = _add_job(sketch, clues, int64(TEXT), text_start, text_end, jobs, count)
        if new_line:
            line_start = run_start(codes, place, ~LINE_ENDS)
            line_end = run_end(codes, place, ~LINE_ENDS)
            if place > table_end:
                in_table, table_end = table_at(symbols, line_start, line_end)
            if not sketched:
                _sketch(symbols, line_start, line_end, sketch)
            count = _add_job(sketch, clues, int64(LINE), line_start, line_end, jobs, count)
        if place > token_end:
            start, token_end = run_start(codes, place, ~BLANKS), run_end(codes, place, ~BLANKS)
            count = _add_job(sketch, clues, int64(TOKEN), start, token_end, jobs, count)
        line, text = (line_start, line_end), (text_start, text_end)
        forbidden[index] = (
            in_table
            or symbols.positions[place] == symbols.positions[place - 1]  # a ligature
            or _in_letter_run(codes, place)
            or in_verse(codes, words, word, place)
            or reads_backwards(lexicon, codes, words, word, line, text)
        )
    return count


@inline
def _in_letter_run(codes: Bytes, place: int) -> bool:
    """Two words can meet in three of a letter, but not in four."""
    letter, left, right = codes[place], 0, 1
    while left < 3 and codes[place - left - 1] == letter:
        left += 1
    while right < 3 and codes[place + right] == letter:
        right += 1
    return is_letter(letter) and left > 0 and left + right > 3


@helper
def _may_span_lines(data: Bytes, start: int, end: int) -> bool:
    """Whether a text has a clue of any TEXT guard. It compiles to vector instructions."""
    found = data[start] == 0x2D or data[start] == 0x2B or data[start] <= BLANK
    for at in range(start, end - 1):
        this, then = data[np.uint64(at)], data[np.uint64(at + 1)]
        found |= (this == 0x3C) | (this == 0x60) | (this == 0x7B) | (this == 0x24) | (this == 0x5C)
        found |= (this == then) & ((this == 0x7E) | (this == 0x22) | (this == 0x27))
        found |= (this == LINE_FEED) & ((then == BLANK) | (then == 0x09))
        found |= (this == 0x5B) & ((then == 0x2F) | (then < BLANK))
        found |= (this == 0x5D) & (then == 0x3A)
        found |= ((this == 0x2C) | (this == 0x3B)) & (then == 0x22)
    return found


@helper
def _sketch(symbols: Symbols, start: int, end: int, sketch: Bytes) -> None:
    codes, positions, data = symbols.codes, symbols.positions, symbols.data
    for at in range(start, end):
        code, position = codes[np.uint64(at)], np.uint64(positions[np.uint64(at)])
        drawn = SKETCH[code, data[position]]
        if NEWLINE >= code >= QUOTE and drawn != BLANK:
            byte, second = data[position], data[min(int64(position) + 1, len(data) - 1)]
            if byte == RETURN:
                drawn = BLANK if second == LINE_FEED and codes[at + 1] else LINE_FEED
            elif code == QUOTE and byte in (BACKTICK, APOSTROPHE):
                pair = TWO_BACKTICKS if byte == BACKTICK else TWO_APOSTROPHES
                drawn = pair if second == byte else BACKTICK
        sketch[np.uint64(at)] = drawn
    sketch[start - 1] = sketch[end] = LINE_FEED


@helper
def _add_job(
    sketch: Bytes, clues: Clues, scope: int, start: int, end: int, jobs: Ints, count: int
) -> int:
    one = two = found = 0  # the clues whose first one, two and three characters have been seen
    for at in range(start - 1, end + 1):
        drawn = sketch[np.uint64(at)]
        found |= two & clues[scope, 2, drawn]
        one, two = clues[scope, 0, drawn], one & clues[scope, 1, drawn]
    found |= two & clues[scope, 2, LINE_FEED]
    jobs[count, 0], jobs[count, 1], jobs[count, 2], jobs[count, 3] = scope, start, end, found
    return count + (found != 0)
