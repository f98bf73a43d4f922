"""Reading a corpus as strings."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shard_samples import line, write

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.corpus import read_documents, read_lines, read_paragraphs
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.shards.formats.jsonl.scan import extract_json

DOCUMENTS = [["אחת", "שתיים"], ["שלוש"]]
FILES = {
    "a.txt.zst": "\ufeffאחת \r\nשתיים\n \n\nשלוש".encode(),
    "a.jsonl.xz": line("אחת\n\n שתיים") + line(None) + line("שלוש"),
    "a.csv": 'id,text\n1,"אחת\nשתיים"\n2,שלוש\n'.encode(),
}


@pytest.mark.parametrize("name", [*FILES, "a.parquet"])
def test_every_format_gives_the_same_documents(tmp_path, name):
    write(tmp_path / name, FILES.get(name, b""))
    if name not in FILES:
        pq.write_table(pa.table({"text": list(map("\n".join, DOCUMENTS))}), tmp_path / name)
    assert list(read_documents([tmp_path / name, tmp_path, f"{tmp_path}/a.*"])) == DOCUMENTS * 3
    assert list(read_paragraphs([tmp_path])) == ["אחת", "שתיים", "שלוש"]


def test_lines_are_read_as_they_are(tmp_path):
    source = write(tmp_path / "a[1].jsonl.gz", b'{"a": 1}\r\n\n b,c\rd\n')
    assert list(read_lines(source)) == ['{"a": 1}', "", " b,c", "d"]


@pytest.mark.parametrize(
    ("data", "cause"), [(line() + b"{", "line 2 is not valid JSON"), (line(), "text in: text")]
)
def test_bad_corpus_is_named(tmp_path, data, cause):
    with pytest.raises(HebspaceError, match=rf"a\.jsonl: .*{cause}"):
        list(read_paragraphs([write(tmp_path / "a.jsonl", data)], Reading(("body",))))


def test_each_row_gets_the_first_value_of_its_group_field():
    values = ['"\\u05d0"', "-1.50", "true", "null", '[null, "b", 2]', '{"c": 1}', "1 1"]
    block = "".join(f'{{"a": {{"b": {value}}}}}\n' for value in values) + "\n{}"
    groups = extract_json(block.encode(), ["text"], "a.b").groups
    assert groups.strings() == ["א", "-1.50", "true", "", "b", "", "", "", ""]
