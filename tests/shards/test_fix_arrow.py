import gzip
import os
import random
import tempfile
import tracemalloc
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from shard_samples import CLEAN, GLUED, SPACED, fix, read_log, refusal

from hebspace_cli import Fixer
from hebspace_cli.columns import spans
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.arrow import source as arrow_source
from hebspace_cli.shards.formats.batches import Input, Reading
from hebspace_cli.shards.formats.opening import open_source
from hebspace_cli.shards.formats.parquet import rewriting
from hebspace_cli.text.batch import BATCH_BYTES

FORMS = {
    "file": (pa.ipc.new_file, pa.ipc.open_file),
    "stream": (pa.ipc.new_stream, pa.ipc.open_stream),
}
forms = pytest.mark.parametrize("form", FORMS)
MAGIC = {"lz4": b"\x04\x22\x4d\x18", "zstd": b"\x28\xb5\x2f\xfd"}


def save(path, table, form="stream", rows=None, **options):
    with FORMS[form][0](path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return path


def load(data, form="stream"):
    table = FORMS[form][1](data if isinstance(data, bytes) else data.read_bytes()).read_all()
    table.validate(full=True)
    return table


def mixed_table(text, kind="string"):
    turns = [{"role": GLUED, "content": text}, None, {"content": None}]
    columns = {
        "id": pa.array(range(2**63, 2**63 + 120), pa.uint64()),
        "text": pa.array([text, None, "", CLEAN, SPACED] * 24).cast(kind),
        "title": pa.array([GLUED] * 120, pa.string_view()),
        "language": pa.array(["he", "yi", None] * 40).dictionary_encode(),
        "messages": pa.array([turns, None, []] * 40),
        "two": pa.array([[CLEAN, text], None] * 60, pa.list_(pa.large_string(), 2)),
        "pairs": pa.array([[("a", text)]] * 120, pa.map_(pa.string(), pa.string_view())),
        "at": pa.array([1] * 120, pa.time64("ns")),
    }
    table = pa.table(columns, metadata={"huggingface": '{"info": {}}'})
    return table.cast(table.schema.set(0, table.field(0).with_metadata({"unit": "row"})))


FIELDS = [f"--field={name}" for name in ("text", "messages.content", "two", "pairs.value")]


@forms
@pytest.mark.parametrize("codec", [None, "lz4", "zstd"])
@pytest.mark.parametrize("batch_bytes", [BATCH_BYTES, 1000])
def test_only_the_text_changes(tmp_path, monkeypatch, form, codec, batch_bytes):
    monkeypatch.setattr(spans, "BATCH_BYTES", batch_bytes)
    monkeypatch.setattr(arrow_source, "HELD_BYTES", batch_bytes)
    source = save(tmp_path / "in.arrow", mixed_table(GLUED), form, 50, compression=codec)
    fix(source, "-o", target := tmp_path / "out.arrow", *FIELDS, "--edits", tmp_path / "edits")
    assert load(target, form).equals(mixed_table(SPACED), check_metadata=True)
    assert [name for name, magic in MAGIC.items() if magic in target.read_bytes()] == [
        codec
    ] * bool(codec)
    rows = [edit["row"] for edit in read_log(tmp_path / "edits") if edit["field"] == "text"]
    assert rows == list(range(1, 121, 5))


KINDS = [
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.dictionary(pa.int8(), pa.string(), True),
]


@forms
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_text_keeps_its_type(tmp_path, form, kind):
    fix(
        save(tmp_path / "in.arrow", mixed_table(GLUED, kind), form, 7), "-o", tmp_path / "out.arrow"
    )
    fixed = load(tmp_path / "out.arrow", form)
    assert fixed.schema.equals(mixed_table(GLUED, kind).schema, check_metadata=True)
    assert fixed["text"].to_pylist() == mixed_table(SPACED, kind)["text"].to_pylist()


@pytest.mark.parametrize("deltas", [False, True])
def test_dictionary_that_changes_within_a_stream(tmp_path, deltas):
    def table(text):
        chunks = [[text], [text, CLEAN, None], [text, CLEAN, SPACED], [None], [f"{text}!"]]
        return pa.table(
            {"text": pa.chunked_array(pa.array(c, pa.string()).dictionary_encode() for c in chunks)}
        )

    fix(
        save(tmp_path / "in.arrow", table(GLUED), emit_dictionary_deltas=deltas),
        "-o",
        tmp_path / "out.arrow",
    )
    assert load(tmp_path / "out.arrow").to_pylist() == table(SPACED).to_pylist()


def test_metadata_of_the_file_and_of_each_batch(tmp_path):
    batch = pa.record_batch({"text": [GLUED]})
    with pa.ipc.new_file(tmp_path / "in.feather", batch.schema, metadata={"a": "1"}) as writer:
        writer.write_batch(batch, {"b": "2"})
        writer.write_batch(batch)
    fix(tmp_path / "in.feather", "-o", tmp_path / "out.feather")
    reader = pa.ipc.open_file(tmp_path / "out.feather")
    assert reader.metadata == {b"a": b"1"}
    assert [reader.get_batch_with_custom_metadata(i)[1] for i in (0, 1)] == [{b"b": b"2"}, None]


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum], ids=str)
@pytest.mark.parametrize("form", ["ipc", "ipc_stream"])
def test_polars_reads_its_own_files_back(tmp_path, monkeypatch, kind, form):
    def frame(text):
        names = list(dict.fromkeys(["z", f"{text}!", text, SPACED]))
        column = pl.Series(
            [text, None, SPACED] * 9, dtype=pl.Enum(names) if kind == pl.Enum else kind
        )
        others = {"kept": pl.Series([GLUED] * 27, dtype=pl.Enum([GLUED])), "notes": [[GLUED]] * 27}
        return pl.DataFrame({"text": column, **others}).with_columns(
            both=pl.concat_list("text", "text")
        )

    monkeypatch.setattr(spans, "BATCH_BYTES", 300)
    getattr(frame(GLUED), f"write_{form}")(tmp_path / "in.arrow", compression="zstd")
    fix(tmp_path / "in.arrow", "-o", tmp_path / "out.arrow", "--field=text", "--field=both")
    assert_frame_equal(getattr(pl, f"read_{form}")(tmp_path / "out.arrow"), frame(SPACED))
    assert MAGIC["zstd"] in (tmp_path / "out.arrow").read_bytes()


def test_type_that_pyarrow_lacks_is_not_called_damage(tmp_path):
    pl.DataFrame({"text": [GLUED], "id": pl.Series([1], dtype=pl.Int128)}).write_ipc(
        tmp_path / "in.arrow"
    )
    message = refusal(tmp_path, tmp_path / "in.arrow", "-o", tmp_path / "out.arrow")
    assert "save it as Parquet" in message
    assert "damaged" not in message


@forms
@pytest.mark.parametrize("column", [pa.array([], pa.string()), pa.nulls(3), pa.nulls(3, "string")])
def test_no_text_at_all(tmp_path, form, column):
    fix(save(tmp_path / "in.arrow", pa.table({"text": column}), form), "-o", tmp_path / "out.arrow")
    assert load(tmp_path / "out.arrow", form) == pa.table({"text": column})


def test_tidy(tmp_path):
    texts = ["ראיתי אדם ,אם כי מרחוק", None, "שלום , עולם", GLUED]
    fix(
        save(tmp_path / "in.arrow", pa.table({"text": texts})),
        "-o",
        tmp_path / "out.arrow",
        "--tidy",
    )
    assert load(tmp_path / "out.arrow")["text"].to_pylist() == Fixer(tidy=True).fix_many(texts)


@forms
def test_through_pipes_and_gzip(tmp_path, hebspace, form):
    data = save(tmp_path / "in.arrow", mixed_table(GLUED), form).read_bytes()
    done = hebspace("fix", "--format", "arrow", *FIELDS, stdin=data)
    assert load(done.stdout, form) == mixed_table(SPACED)
    (tmp_path / "in.arrow.gz").write_bytes(gzip.compress(data))
    fix(tmp_path / "in.arrow.gz", "-o", tmp_path / "out.arrow.gz", *FIELDS)
    assert gzip.decompress((tmp_path / "out.arrow.gz").read_bytes()) == done.stdout


@forms
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
def test_cut_file(tmp_path, form, kept):
    source = save(tmp_path / "in.arrow", mixed_table(GLUED), form, 50)
    os.truncate(source, int(source.stat().st_size * kept))
    assert "in.arrow: damaged" in refusal(tmp_path, source, "-o", tmp_path / "out.arrow")


def test_second_stream_is_not_dropped_in_silence(tmp_path):
    source = save(tmp_path / "in.arrow", mixed_table(GLUED))
    source.write_bytes(source.read_bytes() * 2)
    assert "more follows" in refusal(tmp_path, source, "-o", tmp_path / "out.arrow")


def test_field_that_is_not_text(tmp_path):
    source = save(tmp_path / "in.arrow", mixed_table(GLUED))
    assert "text, title" in refusal(tmp_path, source, "-o", tmp_path / "out.arrow", "--field=id")


def extracts(path, reading):
    with open_source(Input(str(path), "arrow"), reading) as source:
        yield from (batch.extract() for batch in source.batches())


def test_any_damaged_byte_is_named_or_harmless(tmp_path):
    source, draw = save(tmp_path / "in.arrow", mixed_table(GLUED)[:5]), random.Random(0)
    whole, refused = source.read_bytes(), 0
    for at in draw.sample(range(len(whole)), 300):
        source.write_bytes(whole[:at] + draw.randbytes(1) + whole[at + 1 :])
        try:
            for extract in extracts(source, Reading(("text", "messages.content", "language"))):
                extract.splice(spans.merged([]))
        except Unreadable:
            refused += 1
    assert 20 < refused < 300


@pytest.mark.parametrize(
    ("by", "names"),
    [("language", ["he", "yi", ""]), ("messages.role", [GLUED, "", ""]), ("absent", [""] * 3)],
)
def test_groups(tmp_path, by, names):
    (extract,) = extracts(save(tmp_path / "in.arrow", mixed_table(GLUED)), Reading(by=by))
    assert extract.groups.strings() == names * 40


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("name", ["in.arrow", "in.parquet"])
def test_full_scratch_folder_is_the_one_named(tmp_path, monkeypatch, name):
    save(tmp_path / "in.arrow", mixed_table(GLUED))
    pq.write_table(mixed_table(GLUED).select(["text"]), tmp_path / "in.parquet")
    monkeypatch.setattr(arrow_source, "HELD_BYTES", 5000)
    monkeypatch.setattr(rewriting, "HELD_BYTES", 10)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("r+b"))  # noqa: SIM115
    message = refusal(tmp_path, tmp_path / name, "-o", tmp_path / "out")
    assert "No space left" in message
    assert name not in message


def test_rows_with_little_text_are_cut_up_by_their_size(tmp_path):
    table = pa.table({"text": [GLUED] * 48, "image": [bytes(1 << 20)] * 48})
    fix(save(tmp_path / "in.arrow", table), "-o", tmp_path / "out.arrow")
    assert [len(chunk) for chunk in load(tmp_path / "out.arrow")["text"].chunks] == [16] * 3


def test_one_large_batch_is_cut_up_and_stays_on_disk(tmp_path):
    texts = pa.array([os.urandom(2500).hex() for _ in range(4000)], pa.string_view())
    source = save(tmp_path / "in.arrow", pa.table({"text": texts, "copy": texts}))
    fix(source, "-o", tmp_path / "out.arrow")
    assert (tmp_path / "out.arrow").stat().st_size < 1.01 * source.stat().st_size
    tracemalloc.start()
    sizes = [len(extract.texts.data) for extract in extracts(source, Reading())]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(sizes) == 20e6
    assert max(sizes) <= 2 * BATCH_BYTES
    assert peak < 10e6
