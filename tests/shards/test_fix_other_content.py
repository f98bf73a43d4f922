"""Only text is read as text: containers and tables are refused, and documents are read whole."""

import io
import pickle
import sqlite3
import tarfile
import zipfile

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from shard_samples import CLEAN, GLUED, SPACED, fix, fixed, line, read_log, refusal, spaced, write

from hebspace_cli.shards.formats import line_source, plain_text

LINES = f"{CLEAN}\n{GLUED}\n" * 3


def made(make):
    make(file := io.BytesIO())
    return file.getvalue()


def tar(file, format=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=file, mode="w", format=format) as archive:
        (member := tarfile.TarInfo("a.jsonl")).size = len(line())
        archive.addfile(member, io.BytesIO(line()))


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.txt", LINES)


def arrow(open_writer):
    table = pa.table({"text": [LINES]})
    with open_writer(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


CONTAINERS = {
    "a tar archive": made(tar),
    "a tar archive;": made(lambda file: tar(file, tarfile.GNU_FORMAT)),
    "a zip archive": made(zipped),
    "datatrove": f"WARC/1.0\r\nContent-Length: {len(LINES.encode())}\r\n\r\n{LINES}".encode(),
    "--format arrow": arrow(pa.ipc.new_file),
    "holds Arrow": arrow(pa.ipc.new_stream),
    "PDF": f"%PDF-1.7\n{LINES}".encode(),
}


@pytest.mark.parametrize("advice", CONTAINERS)
@pytest.mark.parametrize(
    "arguments",
    ["in.gz", "in.txt", "in.jsonl", "in.csv", "in.md", "in --format text", "in --encoding cp1255"],
)
def test_containers_are_refused(tmp_path, advice, arguments):
    name, *options = arguments.split()
    source = write(tmp_path / name, CONTAINERS[advice])
    message = refusal(tmp_path, source, "-o", tmp_path / "out", *options)
    assert name in message
    assert advice in message


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table rows as select ? as text", [LINES])
    return connection.serialize()


@pytest.mark.parametrize(
    "data",
    [
        pickle.dumps([LINES]),
        msgspec.msgpack.encode({"text": LINES}),
        made(lambda file: np.save(file, np.frombuffer(LINES.encode(), np.uint8))),
        (len(LINES.encode()).to_bytes(8, "little") + LINES.encode()) * 3,
        database(),
    ],
    ids=["pickle", "msgpack", "npy", "counted records", "sqlite"],
)
def test_other_binary_data_is_refused(tmp_path, data):
    assert "in.dat" in refusal(tmp_path, write(tmp_path / "in.dat", data), "-o", tmp_path / "out")


TABLES = [
    f"id,text\n1,{GLUED}\n",
    f"\ufeffטקסט;סוג\r\n{GLUED};חיובי\r\n",
    f'comment text,first label\n"{GLUED}, {CLEAN}\n{CLEAN}",לא ידוע\n{CLEAN},כן ולא\n',
    f"{GLUED},0\n{CLEAN},1\n",
    f"{GLUED},חיובי\n{CLEAN},שלילי\n{CLEAN},חיובי\n",
    f"דוח חודשי\nid,text\n1,{GLUED}\n2,{CLEAN}\n",
    f'"{GLUED}\t{CLEAN}\n{CLEAN}\t{GLUED}\n',
]


@pytest.mark.parametrize("text", TABLES)
@pytest.mark.parametrize("read_size", [3, 9999])
def test_table_is_not_taken_for_text(tmp_path, monkeypatch, text, read_size):
    monkeypatch.setattr(line_source, "BATCH_BYTES", read_size)
    source = write(tmp_path / "in", text.encode())
    assert "sv; pass --format" in refusal(tmp_path, source, "-o", tmp_path / "out").lower()
    fix(source, "-o", tmp_path / "out", "--format", "text")


def test_table_through_a_pipe(hebspace):
    done = hebspace("fix", stdin=TABLES[0].encode(), ok=False)
    assert (done.stdout, done.stderr.count("\n")) == (b"", 1)
    assert "standard input: looks like CSV; pass --format csv" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "שלום,עולם\n" * 9,
        "שלום,עולם\nמה,נשמע\n",
        f"כן, {GLUED}\nלא, {CLEAN}\nאולי, {CLEAN}\n",
        f"{CLEAN},{GLUED}\n{GLUED},{CLEAN}\n{CLEAN},{CLEAN}\n",
        f"\t{GLUED}\n\t{CLEAN}\n",
        f"{GLUED},\nשלום,\n{CLEAN},\n",
        f"{GLUED}\0\n{CLEAN}\f\n",
    ],
)
def test_prose_is_not_taken_for_something_else(tmp_path, text):
    assert GLUED not in fixed(tmp_path, text.encode(), name="in").decode()


DOCUMENT = f"\ufeff# {CLEAN}\r\n\n{GLUED}\n\n{GLUED}"


@pytest.mark.parametrize(
    "arguments", ["in.md", "in.markdown", "in.HTML", "in.htm.gz", "in.txt --format document"]
)
def test_document_is_one_record(tmp_path, arguments):
    name, *options = arguments.split()
    output = fixed(tmp_path, DOCUMENT.encode(), "--edits", tmp_path / "e", *options, name=name)
    assert output == spaced(DOCUMENT.encode())
    places = [(edit["row"], edit["offset"]) for edit in read_log(tmp_path / "e")]
    assert places == [(1, DOCUMENT.index(".")), (1, DOCUMENT.rindex("."))]


def test_document_in_another_encoding(tmp_path):
    page = f"<p>{GLUED}</p>\n"
    options = write(tmp_path / "in.html", page.encode("cp1255")), "-o", tmp_path / "out.html"
    assert "--encoding windows-1255" in refusal(tmp_path, *options)
    fix(*options, "--encoding", "windows-1255")
    assert (tmp_path / "out.html").read_text("cp1255") == page.replace(GLUED, SPACED)


def test_document_that_cannot_be_read(tmp_path, monkeypatch):
    assert fixed(tmp_path, b"", name="empty.md") == b""
    options = write(tmp_path / "in.md", LINES.encode() + b"\xff"), "-o", tmp_path / "out.md"
    assert "--format text" in refusal(tmp_path, *options)
    monkeypatch.setattr(plain_text, "MAX_RECORD_BYTES", 99)
    assert "longer than" in refusal(tmp_path, *options)
