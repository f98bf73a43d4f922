"""Finding the header of a table, and from it the delimiter."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats import diagnosis

MOST_ROWS_ABOVE = 20
HEADER_BYTES = 1 << 20  # within which it must end
LINE = re.compile(rb"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str
    end: int  # where the rows below it start
    is_padded: bool = False  # whether a space follows each delimiter


def find_header(head: bytes, fields: Sequence[str], delimiters: str) -> Header | None:
    """The first row that names one of `fields`, in any case, if only titles are above it."""
    found = []
    for delimiter in delimiters:
        above: list[list[str]] = []
        for row in _rows(head, delimiter):
            spelled = {field.casefold(): field for field in fields if field not in row.names}
            names = [n if n in fields else spelled.get(n.casefold(), n) for n in row.names]
            if set(fields) & set(names):
                if all(_is_title(other, names) for other in above):
                    found.append(replace(row, names=names))
                    head = head[: row.end]  # another delimiter need look no further
                break
            above.append(row.names)
    return min(found, key=lambda header: (header.end, -len(header.names)), default=None)


def why_no_header(head: bytes, fields: Sequence[str], delimiters: str) -> Unreadable:
    diagnosis.refuse_windows_1255(head, is_json=False)
    if diagnosis.content(head).startswith(b"{"):
        return Unreadable("looks like JSON, not a table; pass --format jsonl")
    first_rows = [list(_rows(head, delimiter)) for delimiter in delimiters]
    rows = [row.names for row in max(first_rows, key=_evenness) if any(row.names)]
    header = next((row for row in rows if not _is_title(row, rows[-1])), rows[0] if rows else [])
    wanted = " or ".join(map(repr, fields))
    names = ", ".join(repr(name[:60]) for name in header[:20])
    return Unreadable(
        f"no column is named {wanted}; name the right one with --field (the header has {names}), "
        "or, if that is a title or data, put the header first"
    )


def _evenness(rows: list[Header]) -> tuple[int, int]:
    """How many rows have the commonest width above 1, and that width."""
    widths = [len(row.names) for row in rows if len(row.names) > 1]
    return max(((widths.count(width), width) for width in widths), default=(0, 0))


def _is_title(row: list[str], header: list[str]) -> bool:
    # A spreadsheet pads its title to the table's width.
    return len(row) < len(header) or sum(map(bool, row)) <= max(1, len(header) // 2)


def _rows(head: bytes, delimiter: str) -> Iterator[Header]:
    """The first rows, each as if it were the header."""
    end = len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in LINE.finditer(head, end, HEADER_BYTES):
            end = line.end()
            yield line[0].decode("utf-8", "replace")

    with suppress(csv.Error):  # a cell too long for a header
        rows, start = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True), end
        for row in islice(rows, MOST_ROWS_ABOVE + 1):
            is_padded = head.count(f"{delimiter} ".encode(), start, end) >= len(row) - 1 > 0
            yield Header([name.strip() for name in row], delimiter, end, is_padded)
            start = end
