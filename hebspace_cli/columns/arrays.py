"""The strings of Arrow arrays: reaching them at any depth, and putting them back with spaces.

This keeps to buffers where it can: `pyarrow.compute` is slow to import, and `pa.array` imports
pandas.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from hebspace_cli.columns.spans import Each, Find, batch_bounds, find_splices
from hebspace_cli.edits import Splices, splice
from hebspace_cli.text.batch import Bytes, Flags, Ints

# Each type of text, and its layout without the promise of UTF-8. Some writers leave that out.
AS_BYTES = {
    pa.string(): pa.binary(),
    pa.large_string(): pa.large_binary(),
    pa.string_view(): pa.binary_view(),
}
AS_BYTES |= {kind: kind for kind in AS_BYTES.values()}
VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.MapType)
WINDOW_ROWS = 1 << 16  # whose lengths are measured at once
Route = tuple[int, ...]  # which child to enter at each level; a list has one


def leaves(field: Any, route: Route = ()) -> Iterator[tuple[str, Route, Any]]:
    """The dotted name, route and type of everything in a field that is no struct or list."""
    kind = field.type
    while isinstance(kind, LISTS):
        kind, route = kind.field(0).type, (*route, 0)
    if not types.is_struct(kind):
        yield field.name, route, kind
        return
    for index, child in enumerate(kind):
        for name, inner, leaf in leaves(child, (*route, index)):
            yield f"{field.name}.{name}", inner, leaf


def is_text(kind: Any) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return kind in AS_BYTES or types.is_null(kind)


def leaf_at(array: Any, route: Route) -> tuple[Any, Ints]:
    """The array at the end of `route`, and the row of `array` that each of its values is in."""
    rows = np.arange(len(array))
    for index in route:
        children, bounds = _children(array)
        array, rows = children[index], rows if bounds is None else rows.repeat(np.diff(bounds))
    return array, rows


def with_leaf(array: Any, route: Route, leaf: Any) -> Any:
    if not route:
        return leaf
    children, bounds = _children(array)
    children[route[0]] = with_leaf(children[route[0]], route[1:], leaf)
    buffers = [_bitmap(validity(array))]
    if array.type.num_buffers == 2:
        buffers.append(pa.py_buffer(bounds))
    return pa.Array.from_buffers(array.type, len(array), buffers, children=children)


def _children(array: Any) -> tuple[list[Any], Any]:
    """What a slice of a struct or list holds, and where each row of a list starts."""
    kind = array.type
    if types.is_struct(kind):
        return [array.field(index) for index in range(kind.num_fields)], None
    if types.is_fixed_size_list(kind):
        bounds = (np.arange(len(array) + 1) + array.offset) * kind.list_size
    else:
        bounds = _offsets(array)
    return [array.values.slice(bounds[0], bounds[-1] - bounds[0])], bounds - bounds[0]


def _offsets(array: Any) -> Any:
    large = array.type in (pa.large_string(), pa.large_binary()) or types.is_large_list(array.type)
    width = np.dtype(np.int64 if large else np.int32)
    if not len(array):
        return np.zeros(1, width)
    return np.frombuffer(array.buffers()[1], width, len(array) + 1, array.offset * width.itemsize)


def validity(array: Any) -> Flags:
    if not array.null_count or types.is_null(array.type):
        return np.full(len(array), not array.null_count)
    skipped, first = divmod(array.offset, 8)
    bits = np.frombuffer(array.buffers()[0], np.uint8)[skipped:]
    return np.unpackbits(bits, count=first + len(array), bitorder="little")[first:].view(np.bool_)


def _bitmap(valid: Flags) -> Any:
    return None if valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))


def lengths(strings: Any) -> Ints:
    """The bytes in each value, without reading the values."""
    kind, count, valid = strings.type, len(strings), validity(strings)
    sizes = np.zeros(count, np.int64)
    if not valid.any():
        return sizes
    values = strings.buffers()[1]
    if types.is_dictionary(kind):
        width = np.dtype(str(kind.index_type))
        codes = np.frombuffer(values, width, count, strings.offset * width.itemsize)
        sizes[valid] = lengths(strings.dictionary)[codes[valid]]
    elif kind in VIEWS:
        sizes[valid] = np.frombuffer(values, np.int32, 4 * count, 16 * strings.offset)[::4][valid]
    else:
        sizes[:] = np.diff(_offsets(strings))
    return sizes


def slices(columns: Sequence[tuple[Any, Route]], least: int = 0) -> Iterator[tuple[int, int, int]]:
    """Start, length and bytes of each run of rows that holds about a batch of text.

    Each row counts for at least `least` bytes.
    """
    for start in range(0, len(columns[0][0]), WINDOW_ROWS):
        sizes: Any = 0
        for column, route in columns:
            window = column.slice(start, WINDOW_ROWS)
            strings, rows = leaf_at(window, route)
            sizes += np.bincount(rows, lengths(strings), len(window)).astype(np.int64)
        for first, last in batch_bounds(np.maximum(sizes, least)):
            yield start + first, last - first, int(sizes[first:last].sum())


@dataclass(frozen=True)
class Strings:
    """An array of text as one buffer with offsets, whatever its type."""

    kind: Any
    data: Bytes
    offsets: Ints
    valid: Flags

    @classmethod
    def of(cls, array: Any) -> "Strings":
        if types.is_dictionary(array.type):
            array = _taken(array.dictionary, array.indices)
        kind = array.type
        if types.is_null(kind):
            empty = np.zeros(len(array) + 1, np.int64)
            return cls(kind, np.zeros(0, np.uint8), empty, validity(array))
        array = array.view(AS_BYTES[kind])
        array.validate(full=True)  # kernels trust the offsets
        if kind in VIEWS:
            array = array.cast(pa.large_binary())
        offsets = _offsets(array).astype(np.int64)
        data = np.frombuffer(array.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
        return cls(kind, data, offsets - offsets[0], validity(array))

    @property
    def spans(self) -> tuple[Bytes, Ints, Ints]:
        """The buffer, and the starts and ends of the values that are not null."""
        return self.data, self.offsets[:-1][self.valid], self.offsets[1:][self.valid]

    def spliced(self, splices: Splices) -> Any:
        if types.is_null(self.kind):
            return pa.nulls(len(self.valid))
        kind = VIEWS.get(self.kind, self.kind)
        offsets = splices.shift(self.offsets)
        if kind in (pa.string(), pa.binary()):
            offsets = offsets.astype(np.int32)
        buffers = map(pa.py_buffer, (offsets, splice(self.data, splices)))
        array = pa.Array.from_buffers(kind, len(self.valid), [_bitmap(self.valid), *buffers])
        return _cast_back(array, self.kind)


def _cast_back(array: Any, kind: Any) -> Any:
    if kind not in VIEWS:
        return array
    array = pa.concat_arrays([array]) if array.offset else array
    # Where every value is short, pyarrow 24 leaves a null buffer, on which its export crashes.
    valid, views, *data = array.cast(kind).buffers()
    return pa.Array.from_buffers(kind, len(array), [valid, views, *filter(None, data)])


def _taken(strings: Any, indices: Any) -> Any:
    """Arrow cannot take from views, but can from the 16-byte records that they are made of."""
    if strings.type not in VIEWS:
        return strings.take(indices)
    buffers = strings.buffers()
    records = pa.Array.from_buffers(pa.binary(16), len(strings), buffers[:2], offset=strings.offset)
    taken = records.take(indices)
    return pa.Array.from_buffers(strings.type, len(taken), [*taken.buffers(), *buffers[2:]])


def has_views(kind: Any) -> bool:
    return getattr(kind, "storage_type", kind) in VIEWS


def compacted(views: Any) -> Any:
    """A slice of views, without the rest of the text that its buffers hold."""
    storage = getattr(views, "storage", views)
    storage.view(AS_BYTES[storage.type]).validate(full=True)
    own = _cast_back(storage.cast(VIEWS[storage.type]), storage.type)
    return own if storage is views else pa.ExtensionArray.from_storage(views.type, own)


class Categories:
    """Fixes dictionary arrays through their dictionaries, which keep their order and unused values.

    The last dictionary is remembered, since a column's chunks mostly share one.
    """

    def __init__(self, find: Find, each: Each = map) -> None:
        self._fix = partial(fix_array, find=find, each=each)
        self._source: Any = None

    def fix(self, array: Any) -> Any:
        if self._source is None or not _same(self._source, array.dictionary):
            self._source, self._codes = array.dictionary, None
            self._fixed = self._fix(self._source)
            if not self._fixed.equals(self._source):
                self._merge_equal_values()
        indices = array.indices
        if self._codes is not None:
            indices = self._codes.take(indices).cast(indices.type)
        return pa.DictionaryArray.from_arrays(indices, self._fixed, ordered=array.type.ordered)

    def _merge_equal_values(self) -> None:
        kind = self._fixed.type
        encoded = self._fixed.cast(VIEWS.get(kind, kind)).dictionary_encode()
        if len(encoded.dictionary) < len(encoded) - encoded.null_count:
            self._fixed, self._codes = _cast_back(encoded.dictionary, kind), encoded.indices


def _same(one: Any, other: Any) -> bool:
    def place(array: Any) -> tuple[Any, ...]:
        return array.offset, len(array), [part and part.address for part in array.buffers()]

    return place(one) == place(other) or one.equals(other)


def fix_array(array: Any, find: Find, each: Each) -> Any:
    """An array or chunked array of text, or of lists of text, with its missing spaces."""
    found = list(leaves(pa.field("", array.type)))
    if len(found) != 1 or found[0][0] or not is_text(found[0][2]):
        raise TypeError(f"the column must hold text, not {array.type}")
    ((_, route, kind),) = found
    chunked = isinstance(array, pa.ChunkedArray)
    chunks = array.chunks if chunked else [array]
    if types.is_dictionary(kind):
        categories = Categories(find, each)
        fixed = [with_leaf(c, route, categories.fix(leaf_at(c, route)[0])) for c in chunks]
    else:
        pieces = [
            chunk.slice(start, length)
            for chunk in _joined(chunks)
            for start, length, _ in slices([(chunk, route)])
        ]
        fix = partial(_fix_piece, route=route, find=find)
        fixed = list(each(fix, pieces) if len(pieces) > 1 else map(fix, pieces))
    if chunked:
        return pa.chunked_array(fixed, array.type)
    return fixed[0] if len(fixed) == 1 else pa.concat_arrays(fixed or [array])


def _joined(chunks: list[Any]) -> Iterator[Any]:
    """Small chunks together, since each call of the model has a fixed cost."""
    sizes = np.array([chunk.nbytes for chunk in chunks] if len(chunks) > 1 else [0] * len(chunks))
    for first, last in batch_bounds(sizes):
        if last - first > 2:
            yield pa.concat_arrays(chunks[first : last - 1])
            first = last - 1  # only the last can be large, and it is not worth copying
        yield from chunks[first:last]


def _fix_piece(piece: Any, route: Route, find: Find) -> Any:
    strings = Strings.of(leaf_at(piece, route)[0])
    return with_leaf(piece, route, strings.spliced(find_splices(*strings.spans, find)))
