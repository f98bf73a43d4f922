import itertools
import random
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_series_equal

from hebspace_cli import Fixer
from hebspace_cli.columns import arrays, spans

GLUED, SPACED = "הם הגיעו.הלילה אל העיר", "הם הגיעו. הלילה אל העיר"
CLEAN = "הרכבת יצאה מן התחנה"
fixer = Fixer()
TYPES = [
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.binary_view(),
    pa.dictionary(pa.int8(), pa.string(), ordered=True),
    pa.dictionary(pa.uint32(), pa.string_view()),
]


def values(text):
    return [text, None, "", CLEAN, SPACED, text, None] * 5


def typed(texts, kind):
    if not pa.types.is_dictionary(kind):
        return pa.array(texts, kind)
    coded = pa.array(texts, pa.string()).dictionary_encode()
    parts = coded.indices.cast(kind.index_type), coded.dictionary.cast(kind.value_type)
    return pa.DictionaryArray.from_arrays(*parts, ordered=kind.ordered)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(spans, "BATCH_BYTES", 200)
    monkeypatch.setattr(arrays, "WINDOW_ROWS", 13)


@pytest.mark.parametrize("kind", TYPES, ids=str)
@pytest.mark.parametrize("workers", [1, 3])
def test_arrays_keep_their_type_and_nulls(small_batches, kind, workers):
    def shapes(text):
        whole = typed(values(text), kind)
        chunks = [whole[3:9], whole[:0], *(whole[at : at + 1] for at in range(9)), whole]
        lists = pa.ListArray.from_arrays([0, 2, None, 2, 30], whole)
        empty = pa.chunked_array([], kind)
        return (
            whole,
            whole[11:30],
            whole[1:2],
            whole[:0],
            pa.chunked_array(chunks),
            empty,
            lists[1:],
        )

    for given, expected in zip(shapes(GLUED), shapes(SPACED), strict=True):
        fixed = fixer.fix_column(given, workers=workers)
        fixed.validate(full=True)
        assert (type(fixed), fixed.type) == (type(given), given.type)
        assert fixed.to_pylist() == expected.to_pylist()


@pytest.mark.parametrize("tidy", [False, True])
def test_same_as_fix_many(small_batches, tidy):
    draw, parts = random.Random(1), [GLUED, "אדם ,אם", "לביתהספר", " ", " .", "😀", "\n"]
    texts = ["".join(draw.choices(parts, k=draw.randrange(6))) or None for _ in range(200)]
    fixer = Fixer(tidy=tidy)
    assert fixer.fix_column(pa.array(texts)).to_pylist() == fixer.fix_many(texts) != texts


def test_several_cores_work_at_once(small_batches, monkeypatch):
    both, find, calls = threading.Barrier(2), Fixer.find, itertools.count()

    def meeting(*given):
        if next(calls) < 2:
            both.wait(300)
        return find(*given)

    monkeypatch.setattr(Fixer, "find", meeting)
    assert fixer.fix_column(pa.array([GLUED] * 20), workers=2).to_pylist() == [SPACED] * 20


def test_utf8_is_judged_as_python_does():
    edges = b"\x00\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    cases = [bytes(case) for size in range(5) for case in itertools.product(edges, repeat=size)]
    cases += [b"a" * 70 + case + b"a" * 70 for case in cases[::37]]
    whole = GLUED.encode()
    for texts in (cases, [whole[:3], whole[3:], whole]):  # the second is valid only when joined
        strings = arrays.Strings.of(pa.array(texts))
        expected = [text.decode(errors="ignore").encode() == text for text in texts]
        assert spans.gather(*strings.spans).valid.tolist() == expected


def test_bytes_that_are_not_utf8_stay():
    bad = GLUED.encode() + b"\xff"
    fixed = fixer.fix_column(pa.array([bad, GLUED.encode()]).view(pa.string()))
    assert fixed.view(pa.binary()).to_pylist() == [bad, SPACED.encode()]


PANDAS_TYPES = [object, "str", "string[python]", "string[pyarrow]", "category"]


@pytest.mark.parametrize("kind", [*PANDAS_TYPES, *map(pd.ArrowDtype, TYPES[:2])], ids=repr)
@pytest.mark.parametrize("rows", [slice(None), slice(1, 2), slice(0)], ids=["all", "null", "none"])
def test_pandas_keeps_type_name_and_index(kind, rows):
    def series(text):
        return pd.Series(values(text), [7, 7, *range(33)], name=("a", 1), dtype=kind).iloc[rows]

    given = series(GLUED)
    pd.testing.assert_series_equal(fixer.fix_column(given), series(SPACED))
    pd.testing.assert_series_equal(given, series(GLUED))


def test_pandas_objects_keep_each_missing_value_and_lone_surrogates():
    fixed = fixer.fix_column(pd.Series([None, np.nan, pd.NA, GLUED + "\ud800"], dtype=object))
    assert list(map(repr, fixed)) == ["None", "nan", "<NA>", repr(SPACED + "\ud800")]
    assert fixer.fix_column(pd.Series([np.nan])).dtype == float


def test_categories_keep_their_order_and_unused_values():
    before, after = ["z", GLUED, f"{GLUED}!", SPACED, "a"], ["z", SPACED, f"{SPACED}!", "a"]
    fixed = fixer.fix_column(pd.Series(pd.Categorical(["a", GLUED, None], before, ordered=True)))
    assert fixed.equals(pd.Series(pd.Categorical(["a", SPACED, None], after, ordered=True)))
    assert list(fixed.cat.categories) == after
    fixed = fixer.fix_column(pl.Series(["a", GLUED, None], dtype=pl.Enum(before)))
    assert_series_equal(fixed, pl.Series(["a", SPACED, None], dtype=pl.Enum(after)))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.List(pl.String)], ids=str)
@pytest.mark.parametrize("rows", [slice(None), slice(1, 2), slice(0)], ids=["all", "null", "none"])
def test_polars_keeps_type_and_name(kind, rows):
    def series(text):
        cells = [(value and [value]) or None for value in values(text)]
        part = pl.Series("גוף", cells if kind == pl.List else values(text), kind)
        return pl.concat([part, part], rechunk=False)[rows]

    assert_series_equal(fixer.fix_column(series(GLUED)), series(SPACED))


@pytest.mark.parametrize("outer", [pl.List, lambda inner: pl.Array(inner, 2)])
@pytest.mark.parametrize("inner", [pl.String, pl.Categorical, pl.Enum], ids=str)
def test_polars_lists_of_each_kind_of_text(outer, inner):
    def series(text):
        kind = pl.Enum(["a", text]) if inner == pl.Enum else inner
        return pl.Series([["a", "a"], [text, None], None], dtype=outer(pl.String)).cast(outer(kind))

    assert_series_equal(fixer.fix_column(series(GLUED)[1:]), series(SPACED)[1:])


def test_columns_of_nothing_but_nulls():
    assert fixer.fix_column(pa.nulls(2)) == pa.nulls(2)
    assert_series_equal(fixer.fix_column(pl.Series([None])), pl.Series([None]))


NOT_TEXT = [
    [GLUED],
    pa.array([1]),
    pa.array([{"a": GLUED}]),
    pa.table({"a": [GLUED]}),
    pd.Series([1]),
    pd.Series([1], dtype="Int8"),
    pd.Series([GLUED, 1]),
    pd.Series([1], dtype="category"),
    pl.Series([1]),
]


@pytest.mark.parametrize("column", NOT_TEXT)
def test_what_is_not_a_column_of_text_is_refused(column):
    with pytest.raises(TypeError, match=r"(column|text) must"):
        fixer.fix_column(column)


def test_arrow_needs_neither_pandas_nor_polars():
    script = (
        "import sys; import pyarrow as pa; from hebspace_cli import Fixer;"
        "buffers = [None, pa.py_buffer(bytes(8)), pa.py_buffer(b'')];"
        "column = pa.Array.from_buffers(pa.string(), 1, buffers);"
        "Fixer().fix_column(column); print(*{'pandas', 'polars'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
