"""Taking the strings out of a batch of Arrow columns, and putting them back with spaces."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from hebspace_cli.edits import Splices, splice
from hebspace_cli.shards.formats.batches import GOOD, NOT_UTF8, Extract
from hebspace_cli.shards.formats.utf8 import gather
from hebspace_cli.text.batch import Bytes, Ints

# Some writers leave out the mark that says a column of bytes is text.
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())
LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
Route = tuple[int, ...]  # a column's index, then the child's index in each struct on the way


def text_columns(fields: Any, path: str = "", route: Route = ()) -> Iterator[tuple[str, Route]]:
    """Each place in a schema or struct that holds text, by the name that `--field` gives it."""
    for index, field in enumerate(fields):
        kind = field.type
        while isinstance(kind, (*LIST_TYPES, pa.DictionaryType)):
            kind = kind.value_type
        if types.is_struct(kind):
            yield from text_columns(kind, f"{path}{field.name}.", (*route, index))
        elif kind in TEXT_TYPES or types.is_null(kind):
            yield path + field.name, (*route, index)


def extract_columns(batch: Any, routes: Sequence[tuple[int, Route]], field_count: int) -> Extract:
    """`routes` pairs each text column with the index of the field that names it."""
    leaves = []

    def collect(strings: Any, rows: Ints) -> Any:
        leaves.append(_Leaf.of(strings, rows))
        return strings

    for _, (column, *inner) in routes:
        _map_strings(batch.column(column), inner, np.arange(len(batch)), collect)
    bases = np.cumsum([0, *(len(leaf.data) for leaf in leaves)])
    data = np.concatenate([leaf.data for leaf in leaves])
    spans = np.hstack([leaf.spans(bases[i], routes[i][0]) for i, leaf in enumerate(leaves)])
    rows, fields, starts, ends = spans.take(np.argsort(spans[0], kind="stable"), axis=1)
    found = gather(data, starts, ends)
    verdicts = np.full(len(batch), GOOD, np.uint8)
    if not found.valid.all():
        verdicts[rows[~found.valid]] = NOT_UTF8
        sound = verdicts[rows] == GOOD
        rows, fields, found = rows[sound], fields[sound], gather(data, starts[sound], ends[sound])
    present = np.zeros(field_count, np.bool_)
    present[[field for field, _ in routes]] = True

    def spliced(splices: Splices) -> Any:
        moved = splices.moved(found.in_buffer)
        order = np.argsort(moved.starts)
        parts = np.split(order, np.searchsorted(moved.starts[order], bases[1:-1]))
        columns = batch.columns
        for (_, (column, *inner)), leaf, part, base in zip(
            routes, leaves, parts, bases, strict=False
        ):
            replace = leaf.replacement(Splices(moved.starts[part] - base, moved.ends[part] - base))
            columns[column] = _map_strings(columns[column], inner, np.arange(len(batch)), replace)
        return pa.RecordBatch.from_arrays(columns, schema=batch.schema)

    return Extract(found.texts, rows, fields, verdicts, present, spliced)


@dataclass(frozen=True)
class _Leaf:
    """The strings of one column, in Arrow's layout."""

    data: Bytes
    offsets: Ints
    rows: Ints
    validity: Any  # Arrow's bitmap

    @classmethod
    def of(cls, strings: Any, rows: Ints) -> "_Leaf":
        if types.is_dictionary(strings.type):
            strings = strings.dictionary.cast(pa.large_binary()).take(strings.indices)
        strings = strings.cast(pa.large_binary())
        _, offset_buffer, data = strings.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[strings.offset :][: len(strings) + 1]
        used = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
        return cls(used, offsets - offsets[0], rows, strings.is_valid().buffers()[1])

    def spans(self, base: int, field: int) -> Ints:
        """Row, field, start and end of each string that is not null, with `data` at `base`."""
        bits = np.frombuffer(self.validity, np.uint8)
        valid = np.unpackbits(bits, count=len(self.rows), bitorder="little").astype(bool)
        bounds = self.offsets + base
        table = [self.rows, np.full_like(self.rows, field), bounds[:-1], bounds[1:]]
        return np.array(table)[:, valid]

    def replacement(self, splices: Splices) -> Callable[[Any, Ints], Any]:
        offsets = splices.shift(self.offsets)
        buffers = [
            self.validity,
            *map(pa.py_buffer, (offsets, splice(self.data, splices))),
        ]
        # Typed as strings from the start: a cast from bytes would reject the rows that are bad.
        spaced = pa.Array.from_buffers(pa.large_string(), len(self.rows), buffers)

        def replace(old: Any, _rows: Ints) -> Any:
            if types.is_null(old.type):
                return old
            return (spaced.dictionary_encode() if types.is_dictionary(old.type) else spaced).cast(
                old.type
            )

        return replace


def _map_strings(array: Any, route: list[int], rows: Ints, change: Callable[..., Any]) -> Any:
    """`array` with `change(strings, their rows)` in place of the strings at the end of `route`."""
    kind = array.type
    if types.is_struct(kind):
        children = [array.field(index) for index in range(kind.num_fields)]
        children[route[0]] = _map_strings(children[route[0]], route[1:], rows, change)
    elif types.is_fixed_size_list(kind):
        items = array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size)
        children = [_map_strings(items, route, np.repeat(rows, kind.list_size), change)]
    elif isinstance(kind, LIST_TYPES):
        width = np.int64 if types.is_large_list(kind) else np.int32
        bounds = np.frombuffer(array.buffers()[1], width)[array.offset :][: len(array) + 1]
        items = array.values.slice(bounds[0], bounds[-1] - bounds[0])
        children = [_map_strings(items, route, np.repeat(rows, np.diff(bounds)), change)]
    else:
        return change(array, rows)
    buffers = [array.is_valid().buffers()[1] if array.null_count else None]
    if kind.num_buffers == 2:
        buffers.append(pa.py_buffer(bounds - bounds[0]))
    return pa.Array.from_buffers(kind, len(array), buffers, children=children)
