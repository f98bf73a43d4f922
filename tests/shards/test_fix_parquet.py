import datetime
import decimal
import os
import random
import struct
import threading
import tracemalloc

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shard_samples import CLEAN, GLUED, SPACED, fix, read_log, refusal

from hebspace_cli import Fixer
from hebspace_cli.columns import spans
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.files.drafts import Draft
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.batches import Input, Reading
from hebspace_cli.shards.formats.opening import open_source
from hebspace_cli.shards.formats.parquet import footer, layout, rewriting, thrift
from hebspace_cli.shards.formats.parquet.encodings import levels_bytes, page_bytes
from hebspace_cli.text.batch import BATCH_BYTES


def fix_table(folder, table, *options, **writing):
    pq.write_table(table, folder / "in.parquet", **writing)
    fix(folder / "in.parquet", "-o", folder / "out.parquet", *options)
    names = "in.parquet", "out.parquet"
    return [pq.ParquetFile(folder / name, page_checksum_verification=True) for name in names]


def raw(path):
    """The file's bytes, and its footer as plain structs."""
    with path.open("rb") as file:
        return path.read_bytes(), footer.read_footer(footer.Ranges(file))


def chunk_bytes(path, but):
    data, metadata = path.read_bytes(), pq.read_metadata(path)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            if chunk.path_in_schema != but:
                yield data[start : start + chunk.total_compressed_size], chunk.statistics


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
    {"data_page_version": "2.0", "write_page_checksum": True, "compression": "brotli"},
    {"version": "1.0", "flavor": "spark", "compression": "lz4"},
]


@pytest.mark.parametrize("writing", WRITERS, ids=lambda writing: ",".join(writing))
@pytest.mark.parametrize("held", [rewriting.HELD_BYTES, 50], ids=["in memory", "on disk"])
def test_only_the_text_changes(tmp_path, monkeypatch, writing, held):
    monkeypatch.setattr(rewriting, "HELD_BYTES", held)
    before, after = fix_table(tmp_path, mixed_table(GLUED), **writing)
    assert_same_shape(before, after)
    assert after.metadata.row_group(0).sorting_columns == tuple(writing.get("sorting_columns", ()))
    assert after.read()["text"].equals(mixed_table(SPACED)["text"])
    assert after.read().drop_columns("text").equals(before.read().drop_columns("text"))
    copied, given = (chunk_bytes(tmp_path / n, but="text") for n in ("out.parquet", "in.parquet"))
    assert list(copied) == list(given)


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
    monkeypatch.setattr(spans, "BATCH_BYTES", batch_bytes)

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


def random_table(draw, text):
    def value():
        return draw.choice(
            [None, "", text, SPACED, f"{text} {draw.randrange(10**6)}", f"{CLEAN} " * 9]
        )

    def some(make):
        return draw.choice([None, [], [make() for _ in range(draw.randrange(1, 9))]])

    rows = range(draw.choice([1, 9, 300]))
    return pa.table(
        {
            "a": pa.array([value() for _ in rows], pa.string()),
            "id": list(rows),
            "b": pa.array(
                [some(lambda: some(value)) for _ in rows], pa.list_(pa.list_(pa.string()))
            ),
            "c": pa.array([[("key", value())] for _ in rows], pa.map_(pa.string(), pa.string())),
        }
    )


@pytest.mark.parametrize("seed", range(40))
def test_any_layout_of_pages(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    monkeypatch.setattr(spans, "BATCH_BYTES", draw.choice([700, 5000, BATCH_BYTES]))
    encoding = draw.choice(
        [None, None, None, "PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"]
    )
    paths = ["a", "b.list.element.list.element", "c.key_value.value"]
    writing = {
        "use_dictionary": not encoding,
        "column_encoding": encoding and dict.fromkeys(paths, encoding),
        "compression": draw.choice(["none", "snappy", "gzip", "zstd", "lz4"]),
        "data_page_version": draw.choice(["1.0", "2.0"]),
        "data_page_size": draw.choice([500, 10**6]),
        "dictionary_pagesize_limit": draw.choice([300, 10**6]),
        "write_batch_size": draw.choice([7, 1024]),
        "row_group_size": draw.choice([70, 1000]),
        "write_page_index": draw.random() < 0.5,
        "write_page_checksum": draw.random() < 0.5,
    }
    given, expected = (random_table(random.Random(seed), text) for text in (GLUED, SPACED))
    _, after = fix_table(tmp_path, given, "--field=b", "--field=a", "--field=c.value", **writing)
    assert after.read().to_pylist() == expected.to_pylist()
    assert (
        duckdb.read_parquet(str(tmp_path / "out.parquet")).to_arrow_table().to_pylist()
        == expected.to_pylist()
    )
    pq.write_table(expected, tmp_path / "expected.parquet", **writing)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(
        pl.read_parquet(tmp_path / "expected.parquet")
    )
    ours, theirs = (chunk_bytes(tmp_path / n, None) for n in ("out.parquet", "expected.parquet"))
    assert [statistics for _, statistics in ours] == [statistics for _, statistics in theirs]
    assert_pages_add_up(tmp_path / "out.parquet", writing["write_page_index"])


def assert_pages_add_up(path, indexed):
    """Readers that trust sizes and offset indexes, as Spark does, must find the same pages."""
    data, found = raw(path)
    for chunk in (c for group in found[layout.File.GROUPS] for c in group[layout.Group.CHUNKS]):
        details = chunk[layout.Chunk.DETAILS]
        at, pages, raw_size = footer.chunk_start(details), [], 0
        end = at + details[layout.Details.SIZE]
        while at < end:
            header, body = thrift.read_struct(data, at)
            if header[layout.Header.TYPE] != layout.DICTIONARY_PAGE:
                pages.append([at, body + header[layout.Header.SIZE] - at])
            raw_size += body - at + header[layout.Header.RAW_SIZE]
            at = body + header[layout.Header.SIZE]
        assert (at, raw_size) == (end, details[layout.Details.RAW_SIZE])
        assert pages[0][0] == details[layout.Details.DATA_OFFSET]
        if indexed:
            index = thrift.read_struct(data, chunk[layout.Chunk.OFFSET_INDEX])[0]
            assert [list(page.values())[:2] for page in index[layout.Location.ALL]] == pages


def test_no_claim_about_the_old_text_is_kept(tmp_path):
    table = pa.table({"id": [1, 1], "text": [f"{SPACED}!", GLUED], "last": [1, 2]})
    order = [pq.SortingColumn(index) for index in range(3)]
    _, after = fix_table(tmp_path, table, sorting_columns=order, write_page_index=True)
    group = after.metadata.row_group(0)
    assert group.sorting_columns == (order[0],)
    assert [group.column(index).has_column_index for index in range(3)] == [True, False, True]
    assert pq.read_table(tmp_path / "out.parquet", filters=[("text", "=", SPACED)]).num_rows == 1


def test_old_spark_file(tmp_path):
    """A list of two levels, Hadoop's LZ4, and a row that runs over three pages."""
    pq.write_table(
        pa.table({"text": [[GLUED] * 4, [GLUED]]}),
        path := tmp_path / "in.parquet",
        store_schema=False,
        use_dictionary=False,
    )
    _, made = raw(path)
    root, outer, _, item = made[layout.File.SCHEMA]
    item |= {layout.Node.REPETITION: layout.REPEATED, layout.Node.NAME: b"array"}
    pages = b""
    for repetitions in ([0, 1], [1], [1, 0]):
        count, numbers = len(repetitions), pa.array(repetitions, pa.uint32()).to_numpy()
        body = levels_bytes(numbers, 1) + levels_bytes(numbers * 0 + 2, 2)
        body += (struct.pack("<I", len(GLUED.encode())) + GLUED.encode()) * count
        header, block = page_bytes(
            layout.DATA_PAGE, body, count, layout.PLAIN, layout.LZ4_RAW, False
        )
        header = thrift.read_struct(header)[0] | {layout.Header.SIZE: len(block) + 8}
        pages += (
            thrift.packed(header) + struct.pack(">II", len(body), len(block)) + block.to_pybytes()
        )
    details = made[layout.File.GROUPS][0][layout.Group.CHUNKS][0][layout.Chunk.DETAILS]
    details |= {
        layout.Details.CODEC: layout.HADOOP_LZ4,
        layout.Details.SIZE: len(pages),
        layout.Details.PATH: [b"text", b"array"],
    }
    del details[thrift.key(16, thrift.STRUCT)]  # counts of the three levels
    path.write_bytes(
        b"PAR1" + pages + footer.ending(made | {layout.File.SCHEMA: [root, outer, item]})
    )
    assert pq.read_table(path)["text"].to_pylist() == [[GLUED] * 4, [GLUED]]
    fix(path, "-o", tmp_path / "out.parquet", "--edits", tmp_path / "edits.jsonl")
    assert pq.read_table(tmp_path / "out.parquet")["text"].to_pylist() == [[SPACED] * 4, [SPACED]]
    assert pq.read_metadata(tmp_path / "out.parquet").schema.equals(pq.read_metadata(path).schema)
    places = [(edit["row"], edit["item"]) for edit in read_log(tmp_path / "edits.jsonl")]
    assert places == [(1, 0), (1, 1), (1, 2), (1, 3), (2, 0)]


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_tidy(tmp_path, use_dictionary):
    texts = ["ראיתי אדם ,אם כי מרחוק", None, "שלום , עולם", GLUED] * 9
    _, after = fix_table(
        tmp_path, pa.table({"text": texts}), "--tidy", use_dictionary=use_dictionary
    )
    assert after.read()["text"].to_pylist() == Fixer(tidy=True).fix_many(texts)


def test_encrypted_file(tmp_path):
    (source := tmp_path / "in.parquet").write_bytes(b"PARE" + bytes(20) + b"PARE")
    assert "is encrypted" in refusal(tmp_path, source, "-o", tmp_path / "out.parquet")


def test_any_damaged_byte_is_named_or_harmless(tmp_path):
    table, draw = random_table(random.Random(5), GLUED).slice(0, 20), random.Random(0)
    pq.write_table(
        table,
        source := tmp_path / "in.parquet",
        compression="none",
        store_schema=False,
        use_dictionary=["a"],
        write_page_index=True,
    )
    whole, refused = source.read_bytes(), 0
    for _ in range(150):
        at = draw.choice([draw.randrange(200), -draw.randrange(2, 900), draw.randrange(len(whole))])
        source.write_bytes(whole[:at] + draw.randbytes(1) + whole[at + 1 :])
        try:
            copy(source, tmp_path / "out.parquet", Reading(("a", "b")))
        except Unreadable:
            refused += 1
    assert 0 < refused < 150


def opened(path, reading):
    return open_source(Input(str(path), "parquet", find=Fixer().find), reading)


def copy(path, target, reading):
    """Read and write a shard with no edits, and return each batch's bytes of text."""
    sizes = []
    with opened(path, reading) as source, Draft(target) as draft:
        writer = source.writer(Compressor(draft))
        for batch in source.batches():
            extract = batch.extract()
            writer.write(extract.splice(spans.merged([])))
            sizes.append(len(extract.texts.data))
        writer.finish()
        writer.abandon()
    return sizes


def shaped(shape):
    """About 40 MB of text, in ways that mislead a guess from the file's own sizes."""
    long = [os.urandom(5000).hex() for _ in range(4000)]
    if shape == "string view":
        return pa.array(long, pa.string_view())
    if shape == "short, then long":
        return pa.array(["a"] * 20_000 + long)
    if shape == "few long categories":
        return pa.array([*map(str, range(1000)), *long[:2] * 2000]).dictionary_encode()
    return pa.array(long[:4] * 1000 if shape == "repeated" else long)


@pytest.mark.parametrize(
    "shape", ["distinct", "string view", "repeated", "few long categories", "short, then long"]
)
def test_memory_is_bounded_by_bytes(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(rewriting, "HELD_BYTES", BATCH_BYTES)
    table, source = pa.table({"text": shaped(shape)}), tmp_path / "in.parquet"
    pq.write_table(table, source, write_batch_size=64, compression="none")
    copy(source, tmp_path / "out.parquet", Reading())  # loads the kernels
    tracemalloc.start()
    sizes = copy(source, tmp_path / "out.parquet", Reading())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(sizes) >= 40e6
    assert max(sizes) <= 2 * BATCH_BYTES
    assert len(sizes) < 100
    assert peak < 20e6


def test_each_entry_of_a_dictionary_is_fixed_once(tmp_path, monkeypatch):
    seen, find = [], Fixer.find
    monkeypatch.setattr(Fixer, "find", lambda f, texts: seen.append(len(texts)) or find(f, texts))
    entries = pa.array([f"{GLUED} {number}" for number in range(1000)])
    column = pa.DictionaryArray.from_arrays(pa.array(range(899, -1, -1)), entries)
    _, after = fix_table(tmp_path, pa.table({"text": column}))
    fixed = after.read()["text"].chunk(0)
    assert fixed.dictionary.to_pylist() == [f"{SPACED} {number}" for number in range(1000)]
    assert fixed.indices == column.indices
    assert sum(seen) == 1000


def test_chosen_row_groups_and_their_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(spans, "BATCH_BYTES", 1000)
    pq.write_table(mixed_table(GLUED), tmp_path / "in.parquet", row_group_size=120)
    expected = {
        "language": ["he", "yi", ""] * 100,
        "id": [str(2**63 + row) for row in range(300)],
        "tags": ["1", "", ""] * 100,
        "absent": [""] * 300,
    }
    for by, names in expected.items():
        with opened(tmp_path / "in.parquet", Reading(by=by)) as source:
            assert source.group_rows == [120, 120, 60]
            batches = list(source.batches([0, 2]))
        found = [
            (batch.first_row + row, name)
            for batch in batches
            for row, name in enumerate(batch.extract().groups.strings())
        ]
        assert found == [(row + 1, names[row]) for row in [*range(120), *range(240, 300)]]


def test_writer_abandoned_by_an_interrupt_cannot_finish(tmp_path):
    pq.write_table(mixed_table(GLUED), tmp_path / "in.parquet")
    with opened(tmp_path / "in.parquet", Reading()) as source, Draft(tmp_path / "out") as draft:
        writer = source.writer(Compressor(draft))
        writer.abandon()
        with pytest.raises(OSError, match="abandoned"):
            writer.finish()


def test_input_replaced_before_its_other_columns_are_copied(tmp_path, monkeypatch):
    source, other = tmp_path / "in.parquet", tmp_path / "other.parquet"
    pq.write_table(pa.table({"id": [1], "text": [GLUED]}), source)
    pq.write_table(pa.table({"id": [2], "text": [CLEAN]}), other)
    load, earlier = Fixer.load, set(threading.enumerate())

    def replace_once_read(fixer):
        monkeypatch.undo()
        for thread in set(threading.enumerate()) - earlier:
            thread.join()  # the reader, which ends with the file
        other.replace(source)
        return load(fixer)

    monkeypatch.setattr(Fixer, "load", replace_once_read)
    assert "changed during the run" in fix(source, "-o", tmp_path / "out.parquet", ok=False)
    assert [path.name for path in tmp_path.iterdir()] == ["in.parquet"]


def test_summary_of_other_files_is_refused(tmp_path):
    table, parts = pa.table({"text": [GLUED]}), []
    pq.write_to_dataset(table, tmp_path / "set", metadata_collector=parts)
    pq.write_metadata(table.schema, tmp_path / "all.parquet", metadata_collector=parts)
    message = refusal(tmp_path, tmp_path / "all.parquet", "-o", tmp_path / "out.parquet")
    assert "only describes other files" in message


def test_row_that_is_not_utf8_does_not_decide_for_a_dictionary(tmp_path, monkeypatch):
    monkeypatch.setattr(spans, "BATCH_BYTES", 50)
    notes = pa.array([b"\xff", b"a", b"a", b"a", b"\xff"])
    pq.write_table(pa.table({"text": [GLUED] * 5, "note": notes}), tmp_path / "in.parquet")
    fields = "--field=text", "--field=note"
    fix(tmp_path / "in.parquet", "-o", tmp_path / "out.parquet", *fields)
    assert pq.read_table(tmp_path / "out.parquet")["text"].to_pylist()[1:4] == [SPACED] * 3


@pytest.mark.parametrize("name", layout.File.EXTENSIONS)
def test_extension_of_the_footer_is_dropped(tmp_path, name):
    pq.write_table(pa.table({"text": [GLUED]}), source := tmp_path / "in.parquet")
    with source.open("r+b") as file:
        file.write(footer.ending(footer.read_footer(footer.Ranges(file)) | {name: b"offsets"}))
    fix(source, "-o", tmp_path / "out.parquet")
    assert b"offsets" not in (tmp_path / "out.parquet").read_bytes()
    assert pq.read_table(tmp_path / "out.parquet")["text"].to_pylist() == [SPACED]
