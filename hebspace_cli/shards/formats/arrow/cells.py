"""From the text columns of some rows to one `Extract`, and its splices back to each column."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hebspace_cli.columns.spans import gather
from hebspace_cli.edits import Splices
from hebspace_cli.shards.formats.batches import GOOD, NOT_UTF8, Extract, Input, Reading, Totals
from hebspace_cli.shards.formats.diagnosis import missing_fields
from hebspace_cli.text.batch import Bytes, Ints, Texts


class Cells(NamedTuple):
    """The values of one column that are not null, as ascending spans of a buffer."""

    field: int
    rows: Ints
    data: Bytes
    starts: Ints
    ends: Ints


class ColumnarSource:
    """A shard whose schema tells at once which fields it has."""

    def __init__(self, given: Input, reading: Reading, text_names: Sequence[str]) -> None:
        self.fields: Sequence[str] = reading.fields
        self._given, self._text_names = given, text_names
        self._present = np.array([field in text_names for field in self.fields])
        if not self._present.any():
            self._refuse_missing()

    def check(self, totals: Totals, every_field: bool) -> None:
        if every_field:
            self._refuse_missing()

    def _refuse_missing(self) -> None:
        if missing := [field for field in self.fields if field not in self._text_names]:
            raise missing_fields(missing, self._text_names)

    def _extract(
        self,
        columns: Sequence[Cells],
        row_count: int,
        groups: Texts | None,
        rebuild: Callable[[list[Splices]], Any],
    ) -> Extract:
        """`rebuild` gets the splices of each column's own buffer."""
        bases = np.cumsum([0, *(len(column.data) for column in columns)])
        data, rows, fields, starts, ends = _in_row_order(columns, bases)
        found = gather(data, starts, ends)
        verdicts = np.full(row_count, GOOD, np.uint8)
        if len(found.texts) < len(starts):
            verdicts[rows[~found.valid]] = NOT_UTF8
            good = verdicts[rows] == GOOD
            rows, fields, found = rows[good], fields[good], gather(data, starts[good], ends[good])

        def spliced(splices: Splices) -> Any:
            moved = splices.moved(found.in_buffer)
            if len(columns) == 1:
                return rebuild([moved])
            order = np.argsort(moved.starts)
            parts = np.split(order, np.searchsorted(moved.starts[order], bases[1:-1]))
            owned = zip(parts, bases[:-1], strict=False)
            return rebuild(
                [Splices(moved.starts[p] - base, moved.ends[p] - base) for p, base in owned]
            )

        return Extract(found.texts, rows, fields, verdicts, self._present, spliced, groups)


def _in_row_order(columns: Sequence[Cells], bases: Ints) -> tuple[Bytes, Ints, Ints, Ints, Ints]:
    """One buffer, and the row, field, start and end of each value."""
    if len(columns) == 1:
        ((field, rows, data, starts, ends),) = columns
        return data, rows, np.full_like(rows, field), starts, ends
    tables = [
        np.array([rows, np.full_like(rows, field), starts + base, ends + base])
        for (field, rows, _, starts, ends), base in zip(columns, bases, strict=False)
    ]
    table = np.hstack([np.zeros((4, 0), np.int64), *tables])
    rows, fields, starts, ends = table.take(np.argsort(table[0], kind="stable"), axis=1)
    data = np.concatenate([np.zeros(0, np.uint8), *(column.data for column in columns)])
    return data, rows, fields, starts, ends
