"""Columns of pandas and polars. Neither is imported here: whoever holds a series has done that."""

import sys
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from hebspace_cli.columns.arrays import fix_array
from hebspace_cli.columns.spans import Each, Find
from hebspace_cli.columns.strings import fix_strings


def fix_column(column: Any, find: Find, each: Each) -> Any:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return fix_array(column, find, each)
    for library, fix_series in (("pandas", _fix_pandas), ("polars", _fix_polars)):
        if library in sys.modules and isinstance(column, sys.modules[library].Series):
            return fix_series(column, find, each)
    raise TypeError(
        "column must be a pyarrow array or a pandas or polars series, "
        f"not {type(column).__name__}; for other iterables, use fix_many"
    )


def _fix_pandas(series: Any, find: Find, each: Each) -> Any:
    pandas, kind = sys.modules["pandas"], series.dtype
    if isinstance(kind, pandas.CategoricalDtype):
        codes, names = _fix_pandas(kind.categories.to_series(), find, each).factorize()
        codes = pandas.api.extensions.take(codes, series.cat.codes, allow_fill=True, fill_value=-1)
        kind = pandas.CategoricalDtype(names.rename(kind.categories.name), kind.ordered)
        values = pandas.Categorical.from_codes(codes, dtype=kind)
    elif getattr(kind, "storage", "").startswith("pyarrow"):
        chunks = pa.array(series.array)
        chunks = chunks if isinstance(chunks, pa.ChunkedArray) else pa.chunked_array([chunks])
        values = kind.__from_arrow__(fix_array(chunks, find, each))
    elif kind.kind == "O":  # Python strings; each missing value stays the one that it was
        values, present = series.to_numpy(object, copy=True), series.notna().to_numpy()
        texts = values[present]
        texts[:] = fix_strings(texts, find, each)
        values[present] = texts
    elif series.isna().all():  # a column with nothing in it is read as floats
        return series.copy()
    else:
        raise TypeError(f"the column must hold text, not {kind}")
    return pandas.Series(values, series.index, kind, series.name, copy=False).__finalize__(series)


def _fix_polars(series: Any, find: Find, each: Each) -> Any:
    polars = sys.modules["polars"]

    def retyped(kind: Any, change: Callable[[Any], Any]) -> Any:
        """`kind` with another type in place of an Enum, at any depth."""
        if kind == polars.List:
            return polars.List(retyped(kind.inner, change))
        if kind == polars.Array:
            return polars.Array(retyped(kind.inner, change), kind.size)
        return change(kind) if kind == polars.Enum else kind

    def fixed_enum(kind: Any) -> Any:
        return polars.Enum(_fix_polars(kind.categories, find, each).unique(maintain_order=True))

    # A list's Arrow type names its Enum's old categories, and new values would come back null.
    kind = series.dtype
    given = series.cast(retyped(kind, lambda _: polars.String)) if kind.is_nested() else series
    # Through the C stream interface, which hands over polars' own string views uncopied.
    fixed = fix_array(pa.chunked_array(given), find, each)
    return polars.Series(series.name, fixed).cast(retyped(kind, fixed_enum))
