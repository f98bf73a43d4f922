"""One walk over a batch's edits, which applies the kernels' guards and lists the patterns' work."""

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.runtime.kernels import helper, inline, int64, kernel
from hebspace_cli.spacing.guards.citations import in_verse
from hebspace_cli.spacing.guards.direction import is_stray_mark, reads_backwards
from hebspace_cli.spacing.guards.guard import ENCODING, LINE, TEXT, TOKEN, Guard
from hebspace_cli.spacing.guards.markdown import looks_like_code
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


BACKTICK, APOSTROPHE, RETURN, LINE_FEED, BLANK, PAIR = b"`'\r\n \xff"
LESS, BRACE, DOLLAR, TILDE, QUOTE_MARK, BACKSLASH, TAB, SLASH, EQUALS, AMPERSAND = b'<{$~"\\\t/=&'
SQUARE, END_SQUARE, ROUND, END_ROUND, COLON, COMMA, SEMICOLON, PLUS, MINUS = b"[]():,;+-"
CAPITAL_C, CAPITAL_T, SMALL_C, SMALL_T = b"CTct"
HEBREW_LEAD = "א".encode()[0]
TWO_BACKTICKS, TWO_APOSTROPHES = "„”".encode(ENCODING)


def _sketch_table() -> Bytes:
    """By a symbol and its first byte, its character in a sketch."""
    plain = dict.fromkeys(range(SYMBOLS), "·") | {s: forms[0] for s, forms in PLAIN_FORMS.items()}
    plain |= {letter + 1: chr(ALEF + letter) for letter in range(LAST_LETTER)}
    plain |= {int(SYMBOL_OF[ord(form)]): form for form in "\n׳״–+"} | {EDGE: "\n"}
    forms = np.frombuffer("".join(plain.values()).encode(ENCODING), np.uint8)
    table = forms.repeat(256).reshape(SYMBOLS, 256)
    table[SYMBOL_OF[:128], range(128)] = range(128)
    table[NEWLINE] = ord("\n")
    table[NEWLINE, RETURN], table[QUOTE, [BACKTICK, APOSTROPHE]] = RETURN, PAIR
    return table


SKETCH = _sketch_table()


@kernel
def survey(
    lexicon: Lexicon,
    symbols: Symbols,
    words: Words,
    places: Indexes,
    beside: Indexes,
    clues: Clues,
    indented: int,
    forbidden: Flags,
    in_code: Flags,
    sketch: Bytes,
    jobs: Ints,
) -> int:
    """Fill `jobs` with rows of a scope, its start and end, and the clues found in it.

    A text's `indented` clues count only once one of its edits is `in_code`: on such a line.
    """
    codes, positions, edges, data = symbols
    count = row = text_start = text_end = line_start = line_end = token_end = table_end = int64(0)
    text_job = held = int64(0)
    in_table = is_code = False
    for index in range(len(places)):
        place, word = int64(places[index]), int64(beside[index])
        new_text, new_line = place > text_end, place > line_end
        if new_text:
            while edges[row + 1] < place:
                row += 1
            text_start, text_end = int64(edges[row]) + 1, int64(edges[row + 1])
            text_job, held = count, int64(0)
            if _text_may_have_clue(data, int64(positions[text_start]), int64(positions[text_end])):
                count = _add_job(
                    symbols, clues, int64(TEXT), text_start, text_end, sketch, jobs, count
                )
                held = jobs[text_job, 3] & indented
                jobs[text_job, 3] ^= held
        word += words.starts[word] < text_start  # a mark may come before its text's first word
        if new_line:
            line_start = run_start(codes, place, ~LINE_ENDS)
            line_end = run_end(codes, place, ~LINE_ENDS)
            is_code = held != 0 and looks_like_code(symbols, line_start, line_end)
            if is_code:
                jobs[text_job, 3] |= held
            if place > table_end:
                in_table, table_end = table_at(symbols, line_start, line_end)
            if _line_may_have_clue(data, int64(positions[line_start]), int64(positions[line_end])):
                count = _add_job(
                    symbols, clues, int64(LINE), line_start, line_end, sketch, jobs, count
                )
        if place > token_end:
            start, token_end = run_start(codes, place, ~BLANKS), run_end(codes, place, ~BLANKS)
            count = _add_job(symbols, clues, int64(TOKEN), start, token_end, sketch, jobs, count)
        line, text = (line_start, line_end), (text_start, text_end)
        in_code[index] = is_code
        forbidden[index] = (
            in_table
            or positions[place] == positions[place - 1]  # a ligature
            or _in_letter_run(codes, place)
            or in_verse(codes, words, word, place)
            or is_stray_mark(symbols, place, line_start, line_end)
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


# Most texts and lines have no clue, and these two tell so at a fraction of a sketch's cost: they
# compile to vector instructions. Each must pass whatever holds a clue of its scope.
@helper
def _text_may_have_clue(data: Bytes, start: int, end: int) -> bool:
    found = data[start] <= BLANK or PLUS <= data[start] <= MINUS
    for at in range(start, end - 2):
        this, then = data[np.uint64(at)], data[np.uint64(at + 1)]
        found |= (this == LESS) | (this == BACKTICK) | (this == BRACE) | (this == DOLLAR)
        found |= (this == then) & ((this == TILDE) | (this == QUOTE_MARK) | (this == APOSTROPHE))
        found |= (this == BACKSLASH) | (this == LINE_FEED) & ((then == BLANK) | (then == TAB))
        found |= (this == SQUARE) & ((then == SLASH) | (then < BLANK))
        found |= (this == END_SQUARE) & (then == COLON)
        found |= (this == CAPITAL_C) & (then == CAPITAL_T)  # the end of SELECT
        found |= ((this == COMMA) | (this == SEMICOLON)) & (then == QUOTE_MARK)
        tight = data[np.uint64(at + 2)] != BLANK
        found |= (this == QUOTE_MARK) & ((then == COMMA) | (then == SEMICOLON)) & tight
    return found


@helper
def _line_may_have_clue(data: Bytes, start: int, end: int) -> bool:
    found = data[start] != HEBREW_LEAD
    for at in range(max(start, end - 3), end):
        found |= data[at] == END_ROUND
    for at in range(start, end - 1):
        this, then = data[np.uint64(at)], data[np.uint64(at + 1)]
        found |= (this == SQUARE) | (this == END_SQUARE) | (this == EQUALS) | (then == BRACE)
        found |= (this > 0x40) & (this < BRACE) & (then == ROUND)  # after a Latin letter
        found |= (this == SMALL_C) & (then == SMALL_T)  # the end of select
        found |= (this == MINUS) & (then > 0x40) & (then < BRACE)  # an option
        found |= (this == AMPERSAND) & (then == AMPERSAND)
        found |= ((this == COMMA) | (this == COLON) | (this == SEMICOLON)) & (
            (then == QUOTE_MARK) | (then == APOSTROPHE)
        )
    return found


@helper
def _add_job(
    symbols: Symbols,
    clues: Clues,
    scope: int,
    start: int,
    end: int,
    sketch: Bytes,
    jobs: Ints,
    count: int,
) -> int:
    """Sketch some symbols, and list them if they have a clue. A line feed stands at each end."""
    codes, positions, data = symbols.codes, symbols.positions, symbols.data
    for at in range(start, end):
        position = np.uint64(positions[np.uint64(at)])
        drawn = int64(SKETCH[codes[np.uint64(at)], data[position]])
        if drawn in (RETURN, PAIR):
            drawn = _pair(data, int64(position), codes[at + 1] != EDGE)
        sketch[np.uint64(at)] = drawn
    one, two, found = clues[scope, 0, LINE_FEED], 0, 0  # clues of which so much has been seen
    for at in range(start, end + 2):
        seen = np.uint64(sketch[np.uint64(at)] if at < end else LINE_FEED)
        found |= two & clues[scope, 2, seen]
        one, two = clues[scope, 0, seen], one & clues[scope, 1, seen]
    jobs[count, 0], jobs[count, 1], jobs[count, 2], jobs[count, 3] = scope, start, end, found
    return count + (found != 0)


@inline
def _pair(data: Bytes, at: int, goes_on: bool) -> int:
    """The sketch of a byte that depends on the next: a carriage return, or one of two quotes."""
    first, second = data[at], data[min(at + 1, len(data) - 1)]
    if first == RETURN:
        return BLANK if second == LINE_FEED and goes_on else LINE_FEED
    if first != second:
        return BACKTICK
    return TWO_BACKTICKS if first == BACKTICK else TWO_APOSTROPHES
