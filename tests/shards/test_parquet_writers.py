"""A file from each common writer reads back right in that writer."""

import datetime as dt
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from shard_samples import CLEAN, GLUED, SPACED, fix

from hebspace_cli.shards.formats.batches import Input, Reading
from hebspace_cli.shards.formats.opening import open_source


def texts(text):
    """One of them equals another once it is fixed."""
    return [text, CLEAN, None, SPACED, text, "a"] * 2


def categories(text):
    return list(dict.fromkeys(["z", CLEAN, text, f"{text}!", SPACED, "a"]))


def polars_frame(text, kind):
    values = {
        pl.Int128: 2**100,
        pl.UInt128: 2**127,
        pl.UInt64: 2**63,
        pl.Int8: -1,
        pl.Float16: 0.5,
        pl.Boolean: True,
        pl.Binary: b"\xff",
        pl.Decimal(38, 2): Decimal("1.10"),
        pl.Date: dt.date(1600, 1, 1),
        pl.Time: dt.time(1, 2, 3),
        pl.Datetime("ns", "Asia/Jerusalem"): 10**18 + 1,
        pl.Duration("ms"): 5,
        pl.Null: None,
        pl.Categorical: GLUED,
        pl.Enum(["b", GLUED]): GLUED,
        pl.Array(pl.Int8, 2): [1, None],
        pl.List(pl.Struct({"a": pl.String})): [{"a": GLUED}, None],
    }
    kind = pl.Enum(categories(text)) if kind == pl.Enum else kind
    frame = pl.DataFrame([pl.Series(str(t), [v, None] * 6, t) for t, v in values.items()])
    frame = frame.with_columns(text=pl.Series(texts(text), dtype=kind))
    return frame.with_columns(meta=pl.struct(notes=pl.concat_list("text", "text")))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum], ids=str)
@pytest.mark.parametrize("rows", [2, 100])
def test_polars(tmp_path, kind, rows):
    polars_frame(GLUED, kind).write_parquet(tmp_path / "in.parquet", row_group_size=rows)
    fields = "--field=text", "--field=meta.notes"
    fix(tmp_path / "in.parquet", "-o", tmp_path / "out.parquet", *fields)
    expected = polars_frame(SPACED, kind)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
    wanted = pl.col("text") == SPACED
    lazy = pl.scan_parquet(tmp_path / "out.parquet")
    assert_frame_equal(lazy.filter(wanted).collect(), expected.filter(wanted))
    with open_source(Input(str(tmp_path / "in.parquet"), "parquet"), Reading(by="Int8")) as source:
        assert next(source.batches()).extract().groups.strings()[:2] == ["-1", ""]


def test_polars_enum_that_shrinks_to_a_narrower_type(tmp_path):
    def frame(text):
        names = dict.fromkeys([text, *map(str, range(254)), SPACED])
        return pl.DataFrame({"text": pl.Series([text, "253", SPACED], dtype=pl.Enum(list(names)))})

    frame(GLUED).write_parquet(tmp_path / "in.parquet")
    fix(tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), frame(SPACED))


def pandas_frame(text, kind):
    if kind == "category":
        kind = pd.CategoricalDtype(categories(text), ordered=True)
    columns = {
        "language": pd.Categorical(["he", "en", "en", "he"] * 3, categories=["en", "he"]),
        "text": pd.Series(texts(text), dtype=kind).array,
        "grade": pd.Categorical([3, 1, None] * 4, categories=[3, 2, 1], ordered=True),
        "count": pd.array([1, None] * 6, "UInt16"),
        "flag": pd.array([True, None] * 6, "boolean"),
        "seen": pd.date_range("2020-01-01", periods=12, tz="Asia/Jerusalem", unit="ns"),
        "took": pd.to_timedelta(range(12), "s"),
        "blob": [b"\xff"] * 12,
        "extra": [{"a": GLUED}] * 12,
    }
    return pd.DataFrame(columns, index=pd.Index(range(24, 0, -2), name="id"))


PANDAS_WRITERS = [
    {"engine": "pyarrow", "row_group_size": 2},
    {"engine": "pyarrow"},
    {"engine": "fastparquet", "row_group_offsets": [0, 2]},
    {"engine": "fastparquet", "compression": "lz4", "stats": True, "times": "int96"},
]


@pytest.mark.filterwarnings("ignore:.*fastparquet")
@pytest.mark.parametrize("kind", [object, "str", "category"])
@pytest.mark.parametrize(
    "writing", PANDAS_WRITERS, ids=lambda writing: ",".join(map(str, writing.values()))
)
def test_pandas(tmp_path, kind, writing):
    pandas_frame(GLUED, kind).to_parquet(tmp_path / "in.parquet", **writing)
    pandas_frame(SPACED, kind).to_parquet(tmp_path / "expected.parquet", **writing)
    fix(tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    names = "out.parquet", "expected.parquet"
    fixed, expected = (pd.read_parquet(tmp_path / name, writing["engine"]) for name in names)
    pd.testing.assert_frame_equal(fixed, expected)
    assert list(fixed["language"][:4]) == ["he", "en", "en", "he"]
    assert fixed["text"].iloc[0] == SPACED


@pytest.mark.parametrize("count", [3, 200, 40_000])
def test_fastparquet_categories_of_each_width(tmp_path, count):
    import fastparquet

    def frame(text):
        return pd.DataFrame({"text": pd.Categorical([text, *map(str, range(count))])})

    fastparquet.write(str(tmp_path / "in.parquet"), frame(GLUED), row_group_offsets=[0, 2])
    fix(tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    fixed = fastparquet.ParquetFile(str(tmp_path / "out.parquet")).to_pandas()
    assert fixed["text"].tolist() == frame(SPACED)["text"].tolist()


DUCKDB_TABLE = """
    select i % 7 as small, {text} as text, [{text}, null] as notes,
        time '01:02:03' as local, timetz '01:02:03+00' as utc, interval 3 month as wait,
        'b'::enum('a', 'b') as choice, uuid '00000000-0000-4000-8000-000000000001' as id,
        '{{"a": "א.ב"}}'::json as extra, 1.10::decimal(4, 2) as price, 1.1::decimal(38, 9) as exact,
        (2 ** 100)::hugeint as huge, 200::utinyint as byte, map {{1: 'a'}} as pairs,
        timestamp_ns '2020-01-01 00:00:00.000000001' as seen, date '0001-01-01' as day,
        [1, 2]::int[2] as two, {{'a': 1}}::variant as anything
    from range(5000) rows(i)
"""


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("suffix", ["", " || ' ' || i"], ids=["repeated", "distinct"])
def test_duckdb(tmp_path, version, suffix):
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    for name, text in (("in", GLUED), ("expected", SPACED)):
        table = DUCKDB_TABLE.format(text=f"case when i % 5 > 0 then '{text}'{suffix} end")
        options = f"parquet_version {version}, row_group_size 2048, field_ids 'auto'"
        database.sql(f"copy ({table}) to '{tmp_path / name}.parquet' ({options})")
    fix(tmp_path / "in.parquet", "-o", tmp_path / "out.parquet", "--field=text", "--field=notes")

    def results(name):
        file = f"'{tmp_path / name}.parquet'"
        queries = (
            f"select columns(*)::varchar from {file}",
            f"describe from {file}",
            f"select * exclude file_name from parquet_schema({file})",
            # These go by the statistics and bloom filters.
            f"select count(*) from {file} where text in ('{SPACED}', '{SPACED} 1') and small = 1",
            f"select bloom_filter_excludes from parquet_bloom_probe({file}, 'small', 3)",
            f"select bloom_filter_excludes from parquet_bloom_probe({file}, 'small', 9)",
        )
        return [database.sql(query).fetchall() for query in queries]

    assert (found := results("out")) == results("expected")
    assert found[3][0][0] > 0
    assert found[4:] == [[(False,)] * 3, [(True,)] * 3]
    assert (
        pq.read_table(tmp_path / "out.parquet", columns=["text"])["text"][1]
        .as_py()
        .startswith(SPACED)
    )
