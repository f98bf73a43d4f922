"""CSV and TSV."""

import csv
import io
import json
import random
import select
from codecs import BOM_UTF8

import numpy as np
import pytest
from shard_samples import (
    CLEAN,
    GLUED,
    PATIENCE,
    SPACED,
    fix,
    fixed,
    read_log,
    refusal,
    spaced,
    start,
    write,
)

from hebspace_cli.edits import Splices
from hebspace_cli.shards.formats.batches import GOOD, Input, Reading
from hebspace_cli.shards.formats.csv import source as csv_source

ROWS = [
    ["id", "text", "label"],
    [1, GLUED, "כן.לא"],
    [2, f'{GLUED}, "{CLEAN}"; צה"ל\n{GLUED}\r\n\t{GLUED}', ""],
    [3, "", "שלום,עולם"],
]


def table(rows, **dialect):
    text = io.StringIO(newline="")
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("name", "delimiter"), [*(("a.csv", d) for d in ",;\t"), ("a.tsv.gz", "\t")]
)
@pytest.mark.parametrize("ending", ["\r\n", "\n", "\r"])
def test_only_spaces_are_added(tmp_path, name, delimiter, ending):
    for mark, quoting in ((b"", csv.QUOTE_MINIMAL), (BOM_UTF8, csv.QUOTE_ALL)):
        text = table(ROWS, delimiter=delimiter, lineterminator=ending, quoting=quoting)
        for data in (mark + text.encode(), mark + text.rstrip("\r\n").encode()):
            assert fixed(tmp_path, data, "--strict", name=name) == spaced(data) != data


@pytest.mark.parametrize(("encoding", "delimiter"), [("cp1255", ";"), ("utf-16", "\t")])
def test_as_excel_saves_it(tmp_path, encoding, delimiter):
    text = table([["מספר", "תגובה", "סוג"], *ROWS[1:]], delimiter=delimiter)
    source = write(tmp_path / "in.csv", text.encode(encoding))
    options = source, "-o", tmp_path / "out.csv", "--field", "תגובה"
    assert "--encoding" in refusal(tmp_path, *options)
    fix(*options, "--encoding", encoding)
    assert (tmp_path / "out.csv").read_bytes() == text.replace(GLUED, SPACED).encode(encoding)


@pytest.mark.parametrize("above", ["דוח.חודשי\n", "דוח,,\n,,\n\n", "sep=,\n", '"דוח, ינואר"\n'])
def test_title_above_the_header(tmp_path, above):
    data = (above + table(ROWS)).encode()
    assert fixed(tmp_path, data, name="in.csv") == spaced(data)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n\n",
        "id,text",
        f"text\n{GLUED}, {CLEAN}; {GLUED}\n",
        f"id, text \n\n1,{GLUED}\n2\n3,{GLUED},,\n",
        f"ID,Text\n1,{GLUED}\n",
        f'id, "text", label\n1, "{GLUED}, {CLEAN}\n{GLUED}", כן.לא\n',
        f"text,text\n{GLUED},{GLUED}\n",
        f'id,text\n1,"{CLEAN}" {GLUED}\n2,צה"ל {GLUED}\n',
    ],
)
def test_loose_tables(tmp_path, text):
    assert fixed(tmp_path, text.encode(), "--strict", name="in.csv") == spaced(text.encode())


def test_tsv_whose_quotes_are_text(tmp_path):
    def rows(text):
        return f'text\tlabel\n"{text}\t{GLUED}\n"א" {text}\t{GLUED}\n"{text}\t{GLUED}\n'.encode()

    assert fixed(tmp_path, rows(GLUED), "--strict", name="in.tsv") == rows(SPACED)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (f"2,{GLUED}, {GLUED}\n".encode(), "wider than the header"),
        (f'2,"{GLUED}, " {GLUED}\n'.encode(), "wrongly quoted"),
        (f'2,"{GLUED} ""'.encode() + b'\xff"\n', "not UTF-8"),
    ],
)
def test_bad_rows_are_copied_and_reported(tmp_path, bad, cause):
    head = f'id,text\n1,"{GLUED}\n"\n\n'.encode()
    source = write(tmp_path / "in.csv", head + bad + f"3,{GLUED}".encode())
    options = source, "-o", tmp_path / "out.csv"
    assert f"row 2 is {cause}" in refusal(tmp_path, *options, "--strict")
    assert f"in.csv:2: {cause}" in fix(*options, "--edits", tmp_path / "edits")
    assert (tmp_path / "out.csv").read_bytes() == spaced(head) + bad + f"3,{SPACED}".encode()
    assert [edit["row"] for edit in read_log(tmp_path / "edits")] == [1, 3]


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        (f"id;body\n1;{GLUED}\n", [], "'id', 'body'"),
        (f"id,type,body\n1,text,{GLUED}\n", [], "'id', 'type', 'body'"),
        (f"דוח,ינואר\nid,text\n1,{GLUED}\n", [], "title"),
        (f"id,text\n1,{GLUED}\n", ["--field=text", "--field=titel"], "'titel'"),
        (f'id,text\n1,a\n2,"{GLUED}\n3,b\n', [], "row 2 opens a quote"),
        (f"id,text\n0,1,{GLUED}\n", [], "wider than the header"),
        (json.dumps({"text": GLUED}), [], "--format jsonl"),
    ],
)
def test_table_that_cannot_be_read(tmp_path, text, options, advice):
    source = write(tmp_path / "in.csv", text.encode())
    assert advice in refusal(tmp_path, source, "-o", tmp_path / "out.csv", *options)


def test_row_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_source, "MAX_RECORD_BYTES", 3 << 20)
    source = write(tmp_path / "in.csv.gz", b'id,text\n1,a\n2,"' + b"a\n" * (4 << 20))
    assert "row 2 is longer than 3 MiB" in refusal(tmp_path, source, "-o", tmp_path / "out.csv")


def test_slow_pipe_gets_each_row_back_at_once():
    with start("--format", "csv", bufsize=0) as process:
        process.stdin.write(b"id,te")
        for sent, skipped in ((f"xt\n1,{GLUED}\n", b"id,te"), (f'2,"{GLUED}"\n', b"")):
            process.stdin.write(sent.encode())
            assert select.select([process.stdout], [], [], PATIENCE)[0]
            assert process.stdout.read(9999) == skipped + spaced(sent.encode())
        assert process.communicate(timeout=PATIENCE)[0] == b""
    assert process.returncode == 0


def random_cell(rng):
    letters = rng.choice(('אב a",;\t\r\n😀', "אבגדה  ab" * 9 + '",\n'))
    return "".join(rng.choices(letters, k=rng.choice((0, 1, 3, 8, 70))))


@pytest.mark.parametrize("seeds", [range(250), range(250, 500)])
def test_splicer_agrees_with_the_csv_module(monkeypatch, seeds):
    edits = 0
    for rng in map(random.Random, seeds):
        header = rng.sample(["text", "title", "group", "other"], 4)
        rows = [[random_cell(rng) for _ in header] for _ in range(rng.randrange(12))]
        dialect = {"delimiter": rng.choice(",;\t"), "quoting": rng.choice((0, csv.QUOTE_ALL))}
        data = table([header, *rows], **dialect).encode()
        monkeypatch.setattr(csv_source, "BATCH_BYTES", rng.choice((1, 7, 100, 9999)))
        reading = Reading(("text", "title"), by="group")
        source = csv_source.CsvSource(io.BytesIO(data), Input("in.csv", "csv"), reading)
        output, groups, cells = b"", [], 0
        for batch in source.batches():
            extract, ranges = batch.extract(), []
            assert (extract.verdicts == GOOD).all()
            groups += extract.groups.strings()
            places = zip(extract.rows, extract.fields, extract.texts.offsets, strict=False)
            for text, (row, field, at) in zip(extract.texts.strings(), places, strict=True):
                row, column = rows[batch.first_row - 1 + row], header.index(reading.fields[field])
                assert text == row[column]
                row[column], cells = "", cells + 1
                for index, letter in enumerate(text):
                    is_edited = 0 < index < len(text) - 1 and rng.random() < 0.3
                    if is_edited:
                        ranges.append((at, at + (letter == " ")))
                    row[column] += (
                        letter if not is_edited else "" if letter == " " else f" {letter}"
                    )
                    at += len(letter.encode())
            splices = Splices(*np.array(ranges, np.int64).reshape(-1, 2).T.copy())
            output += bytes(extract.splice(splices)[0])
            edits += len(ranges)
        assert list(csv.reader(io.StringIO(output.decode(), newline=""), **dialect))[1:] == rows
        assert output.replace(b" ", b"") == data.replace(b" ", b"")
        assert groups == [row[header.index("group")] for row in rows]
        assert cells == sum(bool(row[header.index(f)]) for row in rows for f in reading.fields)
    assert edits > 1000
