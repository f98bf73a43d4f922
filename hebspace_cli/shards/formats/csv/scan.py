"""A CSV scanner that cuts rows and cells where Python's `csv` does.

No row is ever written anew: spaces go into its raw bytes, so quoting and line ends stay.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hebspace_cli.columns.spans import gather
from hebspace_cli.edits import Splices, splice
from hebspace_cli.runtime.kernels import helper, int64, kernel
from hebspace_cli.runtime.kernels.vectors import WIDTH, bits_equal, lowest_bit
from hebspace_cli.shards.formats.batches import EXTRA_CELLS, GOOD, NOT_UTF8, STRAY_QUOTE, Extract
from hebspace_cli.shards.formats.lines import LINE_FEED, RETURN, count_bytes
from hebspace_cli.text.batch import Bytes, Flags, Ints, Texts

QUOTE, TAB, SPACE = b'"\t '
# A cell's text is one piece of the raw bytes, or several, each ending between a doubled quote's
# halves. The table of pieces has these lines.
ROW, COLUMN, START, END = range(4)


class Layout(NamedTuple):
    delimiter: int
    is_padded: bool  # whether spaces may come between it and a cell
    fields: Ints  # for each column, the index of the field that names it, or -1


@dataclass(frozen=True)
class Rows:
    data: Bytes  # whole rows
    verdicts: Bytes  # one for each row that is not an empty line
    pieces: Ints


def scan_rows(data: Bytes, start: int, layout: Layout, is_last: bool) -> Rows:
    """The whole rows from `start` on. Unless `is_last`, more bytes may follow `data`."""
    most_rows = count_bytes(data, LINE_FEED) + count_bytes(data, RETURN) + 1
    most_cells = min(most_rows * int(np.count_nonzero(layout.fields >= 0)), len(data))
    pieces = np.empty((4, most_cells + count_bytes(data, QUOTE) + 1), np.int64)
    verdicts = np.empty(most_rows, np.uint8)
    end, rows, count = _scan(data, start, layout, is_last, verdicts, pieces)
    return Rows(data[:end], verdicts[:rows], pieces[:, :count])


def extract_cells(rows: Rows, fields: Ints, present: Flags) -> Extract:
    pieces, verdicts = rows.pieces, rows.verdicts.copy()
    found = gather(rows.data, pieces[START], pieces[END])
    if not found.valid.all():
        verdicts[pieces[ROW, ~found.valid]] = NOT_UTF8
        pieces = np.ascontiguousarray(pieces[:, verdicts[pieces[ROW]] == GOOD])
        found = gather(rows.data, pieces[START], pieces[END])
    firsts = np.flatnonzero(np.diff(pieces[ROW] * len(fields) + pieces[COLUMN], prepend=-1))
    texts = Texts(found.texts.data, found.texts.offsets[np.append(firsts, pieces.shape[1])])

    def spliced(splices: Splices) -> Bytes:
        return splice(rows.data, splices.moved(found.in_buffer))

    columns = pieces[COLUMN, firsts]
    return Extract(texts, pieces[ROW, firsts], fields[columns], verdicts, present, spliced)


@helper
def _find(data: Bytes, at: int, first: int, second: int, third: int) -> int:
    """Where the next of these three bytes is, or the end."""
    while at + WIDTH <= len(data):
        bits = bits_equal(data, at, first) | bits_equal(data, at, second)
        bits |= bits_equal(data, at, third)
        if bits:
            return at + lowest_bit(bits)
        at += WIDTH
    while at < len(data) and data[at] != first and data[at] != second and data[at] != third:
        at += 1
    return at


@helper
def _note(pieces: Ints, count: int, row: int, column: int, start: int, end: int) -> int:
    pieces[ROW, count], pieces[COLUMN, count] = row, column
    pieces[START, count], pieces[END, count] = start, end
    return count + (end > start)


@kernel
def _scan(
    data: Bytes, at: int, layout: Layout, is_last: bool, verdicts: Bytes, pieces: Ints
) -> tuple[int, int, int]:
    """Fill the last two arrays. Returns where the whole rows end, and how many rows and pieces."""
    size, delimiter = len(data), layout.delimiter
    quote, feed, back = int64(QUOTE), int64(LINE_FEED), int64(RETURN)
    row = count = int64(0)
    while at < size:
        if data[at] == feed or data[at] == back:
            at += 1
            continue
        row_start, count_before, verdict, column = at, count, GOOD, int64(0)
        while True:
            while layout.is_padded and at < size and data[at] == SPACE:
                at += 1
            start, first_piece = at, count
            wanted = column < len(layout.fields) and layout.fields[column] >= 0
            is_plain = at == size or data[at] != quote
            if not is_plain:
                doubled, at = True, at - 1
                while doubled:
                    piece = at + 2
                    at = _find(data, piece, quote, quote, quote)
                    doubled = at + 1 < size and data[at + 1] == quote
                    if wanted:
                        count = _note(pieces, count, row, column, piece, at + doubled)
                if at == size and not (is_last and delimiter == TAB):
                    return row_start, row, count_before
                closed = at + 1
                at = _find(data, min(closed, size), delimiter, feed, back)
                if at == size and not is_last:
                    return row_start, row, count_before
                if at != closed:
                    # No writer quotes like this, so the quotes are text: as they often are in
                    # TSV. In CSV that is sure only if the cell ends at one place either way.
                    is_plain = delimiter == TAB or _find(data, start, delimiter, feed, back) == at
                    verdict = verdict if is_plain else STRAY_QUOTE
            if is_plain:
                at = _find(data, start, delimiter, feed, back)
                if at == size and not is_last:
                    return row_start, row, count_before
                count = _note(pieces, first_piece, row, column, start, at) if wanted else count
            if column >= len(layout.fields) and at > start:
                verdict = EXTRA_CELLS
            if at == size or data[at] == feed or data[at] == back:
                break
            at, column = at + 1, column + 1
        verdicts[row] = verdict
        row, count = row + 1, count if verdict == GOOD else count_before
    return at, row, count
