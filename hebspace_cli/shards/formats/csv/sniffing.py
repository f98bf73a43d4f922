"""Telling a table from prose, where no extension or option says which it is."""

import csv
from collections import Counter
from contextlib import suppress

from hebspace_cli.shards.files.failures import Unreadable

DELIMITERS = {"\t": "tsv", ",": "csv", ";": "csv"}
LINES, SAMPLE_BYTES = 50, 1 << 17


def refuse_table(head: bytes) -> None:
    """As text, a table would get spaces after its commas, and edits in every column."""
    sample = head[:SAMPLE_BYTES].decode("utf-8-sig", "replace")
    lines = [line + "\n" for line in sample.replace("\r", "\n").split("\n") if line]
    if len(head) > SAMPLE_BYTES and len(lines) > 2:
        lines.pop()
    for delimiter, format in DELIMITERS.items():
        # A TSV's quotes are often text, and never closed.
        for has_quotes in (True, False) if format == "tsv" else (True,):
            rows: list[list[str]] = []
            with suppress(csv.Error):
                for row in csv.reader(
                    lines, delimiter=delimiter, quotechar='"' if has_quotes else None
                ):
                    rows.append(row)
                    if len(rows) == LINES:
                        break
            if _is_table(rows, delimiter):
                raise Unreadable(
                    f"looks like {format.upper()}; pass --format {format} with --field COLUMN, "
                    "or --format text if it is prose"
                )


def _is_table(rows: list[list[str]], delimiter: str) -> bool:
    width = max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0, 0))[0]
    even = [row for row in rows if len(row) == width]
    distinct = len(set(map(tuple, even)))
    if distinct < 2 or 3 * len(even) < 2 * len(rows):  # a title or a broken row may be among them
        return False
    columns = [column for column in zip(*even, strict=True) if any(map(str.strip, column))]
    if len(columns) < 2:  # indentation, or the commas that end a poem's lines
        return False
    if delimiter == "\t":
        return True
    if 2 * sum(cell.startswith(" ") for row in even for cell in row[1:]) > len(even) * (width - 1):
        return False  # prose, whose commas have their spaces
    # Prose that lacks them has no column, or heading, of single words and numbers.
    for cells in (even[0], *columns):
        is_terse = all(len(cell.split()) <= 1 for cell in cells)
        if is_terse and (distinct > 2 or "".join(cells).isascii()):
            return True
    # Two short lines could be either; a heading above a sentence is a table.
    sizes = [max(len(cell.split()) for cell in row) for row in even]
    return sizes[0] <= 2 and min(sizes[1:]) > sizes[0] + 1
