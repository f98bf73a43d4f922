import json
from codecs import BOM_UTF8

import pytest
import splice_fuzz
from shard_samples import (
    CLEAN,
    GLUED,
    GLUED_WORDS,
    SPACED,
    corpus,
    fix,
    fixed,
    line,
    read_log,
    refusal,
    spaced,
    write,
)

from hebspace_cli import Fixer
from hebspace_cli.shards.engine import steps
from hebspace_cli.shards.formats import line_source, lines
from hebspace_cli.shards.formats.batches import MAX_DEPTH

TEXT = f'"text": "{GLUED}"'
UNUSUAL_ROWS = {
    "numbers": f'{{"id": 12345678901234567890, "a": 1.10, "b": 1E5, "c": NaN, {TEXT}}}\n',
    "escaped slash": f'{{"url":"http:\\/\\/a.b\\/c",{TEXT} }}\n',
    "duplicate keys": f'{{"a": 1, {TEXT}, "a": 2, {TEXT}}}\n',
    "escaped key": f'{{"t\\u0065xt": "{GLUED}"}}\n',
    "lone surrogate": f'{{"text": "\\ud83d {GLUED} \\ude00 {GLUED}"}}\n',
    "line separators": f'{{"text": "{GLUED}\u2028{GLUED}\x85{GLUED}\u2029"}}\n',
    "CRLF, blank lines, no last newline": f"{{{TEXT}}}\r\n\r\n\n  \n{{{TEXT}}}",
    "BOM": f"\ufeff{{{TEXT}}}\n\ufeff{{{TEXT}}}\n",
}


@pytest.mark.parametrize("kind", UNUSUAL_ROWS)
def test_only_spaces_are_added(tmp_path, kind):
    data = UNUSUAL_ROWS[kind].encode()
    assert fixed(tmp_path, data, "--strict") == spaced(data) != data


def test_each_line_keeps_its_own_escaping(tmp_path):
    def rows(text):
        escaped = json.dumps({"text": f"😀 {text}"})
        return f"{escaped}\n{escaped.replace('d4', 'D4')}\n".encode() + line(text)

    assert fixed(tmp_path, rows(GLUED)) == rows(SPACED)


def test_splicer_agrees_with_json_loads():
    good, bad, spaces = map(sum, zip(*map(splice_fuzz.check, range(1500)), strict=True))
    assert min(good, bad, spaces) > 1000


def test_fields_repeat_and_reach_into_objects_and_lists(tmp_path):
    def row(text):
        messages = [{"role": GLUED, "content": text}, {"content": None}, {"content": [[text], 5]}]
        others = {"messages": messages, "meta": {"title": text, "text": GLUED}, "meta.title": text}
        return line(GLUED, **others)

    options = "--field", "messages.content", "--field", "meta.title"
    assert fixed(tmp_path, row(GLUED), *options, "--edits", tmp_path / "e") == row(SPACED)
    assert [(edit["field"], edit["item"]) for edit in read_log(tmp_path / "e")] == [
        ("messages.content", 0),
        ("messages.content", 1),
        ("meta.title", 0),
        ("meta.title", 1),
    ]


def test_result_depends_on_neither_batches_nor_workers(tmp_path, monkeypatch):
    long = " ".join([GLUED_WORDS, CLEAN, GLUED] * 300)
    data = corpus(200) + line(long) + corpus(50)
    texts = [json.loads(row)["text"] for row in data.splitlines()]
    whole = fixed(tmp_path, data, "--workers", 1, "--edits", tmp_path / "whole")
    assert [json.loads(row)["text"] for row in whole.splitlines()] == Fixer().fix_many(texts)
    for size, workers in ((97, 1), (1000, 5)):  # 97 cuts reads inside characters
        monkeypatch.setattr(line_source, "BATCH_BYTES", size)
        monkeypatch.setattr(steps, "BATCH_BYTES", 3 * size)
        assert fixed(tmp_path, data, "--workers", workers, "--edits", tmp_path / "cut") == whole
        assert read_log(tmp_path / "cut") == read_log(tmp_path / "whole")


def test_record_longer_than_several_batches(tmp_path):
    data = line() + line(f"{GLUED} {CLEAN} " * 35_000) + line()
    assert fixed(tmp_path, data) == spaced(data)


BAD_ROWS = {
    "not valid JSON": f'{{"text": "{GLUED}'.encode(),
    "not UTF-8": f'{{"text": "{GLUED}", "x": "'.encode() + b'\xff"}',
    "not a JSON object": f'["{GLUED}"]'.encode(),
    "nested more than 1,000 levels deep": f'{{{TEXT}, "a": {"[" * 10**5}{"]" * 10**5}}}'.encode(),
}


@pytest.mark.parametrize("cause", BAD_ROWS)
def test_bad_rows_are_copied_and_reported(tmp_path, cause):
    bad = BAD_ROWS[cause] + b"\n"
    source = write(tmp_path / "in.jsonl", bad + line() + b"\n" + bad + line())
    message = fix(source, "-o", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_bytes() == bad + line(SPACED) + b"\n" + bad + line(SPACED)
    assert f"in.jsonl:1: {cause}" in message
    assert f"in.jsonl:4: {cause}" in message
    assert "2 bad rows" in message
    strict = refusal(tmp_path, source, "-o", tmp_path / "strict.jsonl", "--strict")
    assert f"in.jsonl: line 1 is {cause}" in strict


def test_many_bad_rows_do_not_flood_the_terminal(tmp_path):
    source = write(tmp_path / "in.jsonl", corpus(15_000) + b"{\n" * 5000)
    message = fix(source, "-o", tmp_path / "out.jsonl", "--stats", tmp_path / "stats.json")
    assert "in.jsonl:15001:" in message
    assert len(message.splitlines()) == 12
    stats = json.loads((tmp_path / "stats.json").read_bytes())
    assert (stats["bad_rows"], len(stats["first_bad_rows"])) == (5000, 1000)


def test_deepest_nesting_is_read(tmp_path):
    lists = MAX_DEPTH - 1
    data = f'{{"text": {"[" * lists}"{GLUED}"{"]" * lists}}}'.encode()
    assert fixed(tmp_path, data, "--strict") == spaced(data)


def test_record_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_RECORD_BYTES", 1 << 20)
    source = write(tmp_path / "in.jsonl.gz", line() * 2 + line("a" * (3 << 20)))
    assert "line 3 is longer than" in refusal(tmp_path, source, "-o", tmp_path / "out.jsonl")


ROWS = [{"text": GLUED}, {"text": CLEAN}]
UNREADABLE = [
    (line().decode().encode("utf-16"), "iconv -f UTF-16"),
    (line().decode().encode("utf-16-be"), "iconv -f UTF-16"),
    (line().decode().encode("utf-32"), "iconv -f UTF-32"),
    (line().decode().encode("cp1255"), "iconv -f Windows-1255"),
    (line("English") + line().decode().encode("cp1255"), "iconv -f Windows-1255"),
    (json.dumps(ROWS).encode(), "a JSON array"),
    (BOM_UTF8 + json.dumps(ROWS, indent=2).encode(), "a JSON array"),
    (b"[" + line().strip() + b",\n" + line() + b"]", "a JSON array"),
    (json.dumps(ROWS[0], indent=2).encode(), "several lines"),
    (corpus(3).replace(b"\n", b"\r"), "CR alone"),
    (f"id,text\n1,{GLUED}\n".encode(), "CSV"),
    (f"{GLUED}\n".encode(), "--format text"),
    (b"\x1f\x8b\x08\0\0\0", "compressed with gzip"),
    (b"PAR1\x15\x04", "--format parquet"),
]


@pytest.mark.parametrize(("data", "advice"), UNREADABLE, ids=[advice for _, advice in UNREADABLE])
def test_file_with_no_readable_row_names_the_cause(tmp_path, data, advice):
    message = refusal(tmp_path, write(tmp_path / "in.jsonl", data), "-o", tmp_path / "out.jsonl")
    assert "in.jsonl" in message
    assert advice in message


@pytest.mark.parametrize("fields", [["body"], ["id"], ["meta"], ["text", "titel"]])
def test_field_that_no_row_has(tmp_path, fields):
    source = write(tmp_path / "in.jsonl", line(id=1, meta={"title": CLEAN}))
    options = [f"--field={field}" for field in fields]
    message = refusal(tmp_path, source, "-o", tmp_path / "o", "--edits", tmp_path / "e", *options)
    assert repr(fields[-1]) in message
    assert "text, meta.title" in message


@pytest.mark.parametrize("data", [b"", b"\n\n", line(None), line([]), line("")])
def test_nothing_to_fix_is_not_an_error(tmp_path, data):
    assert fixed(tmp_path, data) == data


def test_rows_without_the_field_are_counted(tmp_path):
    source = write(tmp_path / "in.jsonl", line() + b'{"body": "x"}\n' * 2)
    assert "2 rows had no text" in fix(source, "-o", tmp_path / "out.jsonl")
