import datetime
import decimal
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shard_samples import CLEAN, GLUED, SPACED, fix, read_log, refusal

from hebspace_cli import HebspaceError
from hebspace_cli.shards.engine import plan
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.files.drafts import Draft
from hebspace_cli.shards.formats.batches import BATCH_BYTES, Reading
from hebspace_cli.shards.formats.parquet import source as parquet_source
from hebspace_cli.shards.formats.parquet import writer as parquet_writer


def fix_table(folder, table, *options, **writing):
    pq.write_table(table, folder / "in.parquet", **writing)
    fix(folder / "in.parquet", "-o", folder / "out.parquet", *options)
    return pq.ParquetFile(folder / "in.parquet"), pq.ParquetFile(folder / "out.parquet")


def chunks(file):
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    columns = [(g.num_rows, g.column(index)) for g in groups for index in range(g.num_columns)]
    return [(rows, c.path_in_schema, c.compression, c.is_stats_set) for rows, c in columns]


def assert_same_shape(before, after):
    assert after.schema_arrow.equals(before.schema_arrow, check_metadata=True)
    assert after.schema.equals(before.schema)
    assert after.metadata.metadata == before.metadata.metadata
    assert chunks(after) == chunks(before)


def mixed_table(text):
    columns = {
        "id": pa.array(range(2**63, 2**63 + 300), pa.uint64()),
        "text": pa.array([text, None, "", CLEAN, text] * 60),
        "title": pa.array([GLUED] * 300),
        "nothing": pa.nulls(300),
        "language": pa.array(["he", "yi", None] * 100).dictionary_encode(),
        "seen": pa.array([10**18 + 1] * 300, pa.timestamp("ns", "Asia/Jerusalem")),
        "price": pa.array([decimal.Decimal("1.10")] * 300),
        "at": pa.array([datetime.time(1, 2, 3)] * 300),
        "tags": pa.array([[1], None, []] * 100),
        "pairs": pa.array([[("a", 1)]] * 300, pa.map_(pa.string(), pa.int8())),
    }
    return pa.table(columns, metadata={"huggingface": '{"info": {}}'})


WRITERS = [
    {"compression": "zstd", "row_group_size": 70},
    {"compression": "none", "write_statistics": False, "store_schema": False},
    {"compression": {"text": "gzip", "id": "lz4", "title": "brotli"}},
    {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True},
    {"use_compliant_nested_type": False, "write_time_adjusted_to_utc": True},
    {"write_page_index": True, "sorting_columns": [pq.SortingColumn(0)]},
]


@pytest.mark.parametrize("writing", WRITERS, ids=lambda writing: ",".join(writing))
@pytest.mark.parametrize("held", [parquet_writer.HELD_BYTES, 5000], ids=["in memory", "on disk"])
def test_only_the_text_changes(tmp_path, monkeypatch, writing, held):
    monkeypatch.setattr(parquet_writer, "HELD_BYTES", held)
    before, after = fix_table(tmp_path, mixed_table(GLUED), **writing)
    assert_same_shape(before, after)
    assert after.metadata.row_group(0).sorting_columns == tuple(writing.get("sorting_columns", ()))
    assert after.read()["text"].equals(mixed_table(SPACED)["text"])
    assert after.read().drop_columns("text").equals(before.read().drop_columns("text"))


@pytest.mark.parametrize(
    "kind",
    [
        pa.large_string(),
        pa.string_view(),
        pa.binary(),
        pa.dictionary(pa.int8(), pa.string()),
        pa.dictionary(pa.int32(), pa.string(), ordered=True),
    ],
    ids=str,
)
def test_text_keeps_its_type(tmp_path, kind):
    def column(text):
        return pa.array([text, None, SPACED, CLEAN] * 50).cast(kind)

    before, after = fix_table(tmp_path, pa.table({"text": column(GLUED)}))
    assert_same_shape(before, after)
    assert after.read()["text"].to_pylist() == column(SPACED).to_pylist()


@pytest.mark.parametrize("batch_bytes", [BATCH_BYTES, 300])
def test_nested_fields(tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr(parquet_source, "BATCH_BYTES", batch_bytes)

    def table(text):
        turns = [{"role": GLUED, "content": text}, None, {"content": None}, {"content": text}]
        meta = {"title": text, "notes": [[text, None], None], "author": GLUED}
        columns = {
            "messages": pa.array([None, turns, [], turns[:1]] * 30),
            "meta": pa.array([meta, None, {}, meta] * 30),
            "large": pa.array([[text], None, [], [None, text]] * 30, pa.large_list(pa.string())),
            "two": pa.array([[CLEAN, text]] * 120, pa.list_(pa.string(), 2)),
        }
        return pa.table(columns)

    fields = ("messages.content", "meta.title", "meta.notes", "large", "two")
    options = *(f"--field={field}" for field in fields), "--edits", tmp_path / "edits.jsonl"
    before, after = fix_table(tmp_path, table(GLUED), *options)
    assert_same_shape(before, after)
    assert after.read().to_pylist() == table(SPACED).to_pylist()
    last = [e for e in read_log(tmp_path / "edits.jsonl") if e["row"] == 118]
    expected = [("messages.content", 0), ("messages.content", 1), ("two", 1)]
    assert [(edit["field"], edit["item"]) for edit in last] == expected


@pytest.mark.parametrize("column", [pa.array([], pa.string()), pa.nulls(3), pa.nulls(3, "string")])
def test_no_text_at_all(tmp_path, column):
    before, after = fix_table(tmp_path, pa.table({"text": column}))
    assert after.read().equals(before.read(), check_metadata=True)


def test_spark_dates_beyond_nanoseconds_survive(tmp_path):
    dates = [datetime.datetime(9999, 12, 31), None, datetime.datetime(1600, 1, 1, 0, 0, 0, 5)]
    table = pa.table({"text": [GLUED] * 3, "meta": [{"until": [date]} for date in dates]})
    fix_table(tmp_path, table, use_deprecated_int96_timestamps=True, store_schema=False)
    after = pq.read_table(tmp_path / "out.parquet", coerce_int96_timestamp_unit="us")
    assert after["meta"].to_pylist() == table["meta"].to_pylist()


def test_row_that_is_not_utf8_is_copied(tmp_path):
    bad = GLUED.encode() + b"\xff"
    column = pa.array([GLUED.encode(), bad]).view(pa.string())
    _, after = fix_table(tmp_path, pa.table({"text": column}))
    assert after.read()["text"].cast(pa.binary()).to_pylist() == [SPACED.encode(), bad]
    message = refusal(tmp_path, tmp_path / "in.parquet", "-o", tmp_path / "o.parquet", "--strict")
    assert "row 2 is not UTF-8" in message


@pytest.mark.parametrize("fields", [["body"], ["id"], ["text", "titel"]])
def test_field_that_is_not_text(tmp_path, fields):
    pq.write_table(mixed_table(GLUED), tmp_path / "in.parquet")
    options = [f"--field={field}" for field in fields]
    message = refusal(tmp_path, tmp_path / "in.parquet", "-o", tmp_path / "o.parquet", *options)
    assert repr(fields[-1]) in message
    assert "text, title" in message


def damage_last_group(path):
    pq.write_table(mixed_table(GLUED), path, row_group_size=100, write_page_checksum=True)
    with path.open("r+b") as file:
        file.seek(pq.read_metadata(path).row_group(2).column(1).dictionary_page_offset + 40)
        file.write(b"\xff" * 8)
    return path


def test_failure_midway_leaves_no_short_file(tmp_path, hebspace):
    source = damage_last_group(tmp_path / "in.parquet")
    assert "in.parquet: damaged" in refusal(tmp_path, source, "-o", tmp_path / "out.parquet")
    streamed = hebspace("fix", source, ok=False)
    assert len(streamed.stderr.splitlines()) == 1
    assert not streamed.stdout[4:].endswith(b"PAR1")


@pytest.mark.parametrize("kept", [0, 2000])
def test_cut_file(tmp_path, kept):
    pq.write_table(mixed_table(GLUED), source := tmp_path / "in.parquet")
    os.truncate(source, kept)
    assert "not Parquet" in refusal(tmp_path, source, "-o", tmp_path / "out.parquet")


def test_parquet_through_pipes(tmp_path, hebspace):
    pq.write_table(mixed_table(GLUED), tmp_path / "in.parquet")
    done = hebspace("fix", "--format", "parquet", stdin=(tmp_path / "in.parquet").read_bytes())
    assert pq.read_table(pa.BufferReader(done.stdout))["text"] == mixed_table(SPACED)["text"]


def read_batches(path):
    """Each batch's bytes of text, and the most memory that Arrow held meanwhile."""
    (shard,) = plan.make_plan([str(path)], None, None).shards
    sizes, held, before = [], 0, pa.total_allocated_bytes()
    with path.open("rb") as file:
        for batch in parquet_source.ParquetSource(file, shard, Reading()).batches():
            sizes.append(len(batch.extract().texts.data))
            held = max(held, pa.total_allocated_bytes() - before)
    return sizes, held


@pytest.mark.parametrize("shape", ["distinct", "repeated", "dictionary", "short, then long"])
def test_reading_is_bounded_by_bytes(tmp_path, shape):
    texts = pa.array([os.urandom(5000).hex() for _ in range(4000)])
    if shape in ("repeated", "dictionary"):  # tiny on disk, so the file's own sizes mislead
        texts = pa.array(texts[:200].to_pylist() * 20)
        texts = texts.dictionary_encode() if shape == "dictionary" else texts
    if shape == "short, then long":
        texts = pa.concat_arrays([pa.array(["a"] * 20_000), texts])
    pq.write_table(pa.table({"text": texts}), tmp_path / "in.parquet", write_batch_size=64)
    sizes, held = read_batches(tmp_path / "in.parquet")
    assert sum(sizes) >= 40e6
    assert max(sizes) <= 2 * BATCH_BYTES
    assert len(sizes) < 100
    assert held < 12e6 or shape == "short, then long"


def test_writer_abandoned_by_an_interrupt_cannot_finish(tmp_path):
    pq.write_table(mixed_table(GLUED), tmp_path / "in.parquet")
    source = pq.ParquetFile(tmp_path / "in.parquet")
    with Draft(tmp_path / "out.parquet") as draft:
        shape = source.metadata, source.schema_arrow, ["text"]
        writer = parquet_writer.ParquetWriter(*shape, Compressor(draft))
        writer.abandon()
        with pytest.raises(HebspaceError):
            writer.finish()
