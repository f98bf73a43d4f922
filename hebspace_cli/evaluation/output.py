"""How every benchmark prints its results."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from tabulate import tabulate

FORMAT = 1


def table(rows: Sequence[Mapping[str, str | None]]) -> str:
    """Columns under their keys. A column that is `None` in every row is left out."""
    headings = [key for key in rows[0] if any(row[key] for row in rows)]
    cells = [[row[key] or "-" for key in headings] for row in rows]
    alignment = ["left"] + ["right"] * (len(headings) - 1)
    return tabulate(cells, headings, "plain", disable_numparse=True, colalign=alignment)


def to_json(report: Mapping[str, Any]) -> str:
    """A number that is not finite, as when there is nothing to divide by, becomes null."""
    return msgspec.json.format(msgspec.json.encode({"format": FORMAT, **report})).decode()
