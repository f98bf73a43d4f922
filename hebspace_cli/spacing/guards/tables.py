"""Rows of values that commas or semicolons separate."""

import numpy as np

from hebspace_cli.runtime.kernels import helper, int64
from hebspace_cli.spacing.guards.guard import TEXT, WORD, Guard, Span, compiled
from hebspace_cli.spacing.marks import LINE_ENDS, STOPS, byte_at, run_end, run_start
from hebspace_cli.text.symbols import (
    COLON,
    COMMA,
    DIGIT,
    EDGE,
    NEWLINE,
    PERIOD,
    QUOTE,
    SEMICOLON,
    SPACE,
    Symbols,
    among,
)


def _multiline_tables(sketch: bytes) -> list[Span]:
    """Tables with a line break in a quoted cell, whose lines are not their rows."""
    spans = []
    broken_cell = compiled(r'"(?<![^,;\n]")(?:[^"\n]++|"")*+\n').search(sketch)
    for delimiter in ",;" if broken_cell else "":
        cell = rf'(?:"(?:[^"\n]++|""|(\n))*+"|[^"\n{delimiter}]*+)'
        row = rf"{cell}(?:{delimiter}(?! .){cell})++"
        for table in compiled(rf"\n{row}(?: ?\n{row})*+").finditer(b"\n" + sketch):
            if table.lastindex:
                spans.append((table.start(), table.end() - 1))
    return sorted(spans)


GUARDS = (
    Guard(
        "table",
        "Lines with equally many commas, semicolons or colons and no space beside any, "
        "or one such line of short cells",
        "שם,עיר\nדנה כהן,תל אביב",
    ),
    Guard(
        "multiline-table",
        "A table with a line break in a quoted cell",
        'שם,הערה\nדנה,"באה,\nוהלכה"',
        TEXT,
        ((",;", '"'), ('"', ",;", WORD + '\n,;"')),
        _multiline_tables,
    ),
)

# What a row shows of being data, as bits.
SHORT_CELLS, BARE_CELLS, DATA_CELL, PARTS_WORDS = 1, 2, 4, 8
LONGEST_SHORT_CELL, LONGEST_BARE_CELL = 24, 12
MARKUP, RETURN = tuple(b"<>[|*="), ord("\r")


@helper
def table_at(symbols: Symbols, start: int, end: int) -> tuple[bool, int]:
    """Whether a line is a table's row, and the end of the lines that share the answer."""
    codes = symbols.codes
    delimiter = count = signs = int64(0)
    for mark in (COMMA, COLON, SEMICOLON):
        marks, shows = _row(symbols, start, end, int64(mark))
        # One colon to a line is a form or a dialogue, and colons beside commas are times.
        if marks >= max(count, 1) and (mark != COLON or (marks > 1 and count == 0)):
            delimiter, count, signs = int64(mark), marks, shows
    if count == 0:
        return False, end
    rows, seen, header, last = 1, signs, signs, end
    for step in (-1, 1):
        edge, cells, shown = (start - 1 if step < 0 else end), count, signs
        while codes[edge] != EDGE:
            crlf = codes[edge + step] == NEWLINE and byte_at(symbols, edge - (step < 0)) == RETURN
            edge += step * crlf
            first = run_start(codes, edge, ~LINE_ENDS) if step < 0 else edge + 1
            stop = edge if step < 0 else run_end(codes, first, ~LINE_ENDS)
            others, shows = _row(symbols, first, stop, delimiter)
            ragged = min(cells, others) > 1 and shown & shows & SHORT_CELLS != 0
            flush = (codes[first] == SPACE) == (codes[start] == SPACE)
            if others == 0 or not flush or not (others == cells or ragged):
                break
            rows, seen, last = rows + 1, seen | shows, max(last, stop)
            edge, cells, shown = (first - 1 if step < 0 else stop), others, shows
        header = shown if step < 0 else header
    if not seen & PARTS_WORDS:
        return False, last
    if delimiter == COLON:  # chat logs have a time and a name on each line
        return rows > 1 and header & signs & SHORT_CELLS != 0 and not header & DATA_CELL, last
    if rows > 1:
        # Lines of prose often have one glued comma each, so two columns need a short first row.
        return (seen & DATA_CELL | (seen if count > 1 else header) & SHORT_CELLS) != 0, last
    if count == 1 or among(codes[end - 1], STOPS & ~(1 << delimiter)):
        return False, last
    data = signs & SHORT_CELLS != 0 and (signs & DATA_CELL != 0 or delimiter == SEMICOLON)
    return data or signs & BARE_CELLS != 0, last


@helper
def _row(symbols: Symbols, start: int, end: int, delimiter: int) -> tuple[int, int]:
    """How many delimiters a line has and its signs of data; 0 if it is spaced like prose."""
    codes, present = symbols.codes, False
    for at in range(start, end):
        present |= codes[np.uint64(at)] == np.uint8(delimiter)
    if not present:
        return int64(0), int64(0)
    count = signs = spaces = most_spaces = longest = 0
    at = cell = run_end(codes, start, 1 << SPACE)
    plain = True
    while at <= end:
        code = codes[at]
        if at == cell and code == QUOTE:
            at += 1
            while at < end and not (
                codes[at] == QUOTE and (at + 1 == end or codes[at + 1] == delimiter)
            ):
                at += 1
            if at == end:
                return int64(0), int64(0)
            signs, spaces, cell = signs | DATA_CELL, 0, at
        elif code == delimiter or at == end:
            if at < end and (codes[at + 1] == SPACE or codes[at - 1] == SPACE):
                return int64(0), int64(0)
            thousands = codes[at - 1] == DIGIT and codes[at + 1] == DIGIT
            signs |= PARTS_WORDS * (start < at < end - 1 and not thousands)
            number = at > cell and run_end(codes, cell, 1 << DIGIT) == at
            signs |= DATA_CELL * number
            count, most_spaces = count + (at < end), max(most_spaces, spaces)
            longest, spaces, cell = max(longest, at - cell), 0, at + 1
        elif code >= PERIOD:
            clause = among(code, STOPS) and codes[at + 1] == SPACE
            plain &= not clause and byte_at(symbols, at) not in MARKUP
        spaces += code == SPACE
        at += 1
    signs |= SHORT_CELLS * (most_spaces <= 1 + (count > 1) and longest <= LONGEST_SHORT_CELL)
    signs |= BARE_CELLS * (most_spaces == 0 and longest <= LONGEST_BARE_CELL)
    return count, signs if plain else signs & ~(SHORT_CELLS | BARE_CELLS)
