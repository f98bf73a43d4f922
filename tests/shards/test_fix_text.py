import pytest
from shard_samples import CLEAN, GLUED, SPACED, fix, fixed, line, refusal, spaced, write

TEXT = f"{GLUED}\r\n\n{CLEAN}\n  {GLUED}"


@pytest.mark.parametrize("name", ["in.txt", "in", "in.log", "in.txt.gz"])
def test_lines_keep_their_ends_and_bom(tmp_path, name):
    data = f"\ufeff{TEXT}\u2028{GLUED}".encode()
    assert fixed(tmp_path, data, name=name) == spaced(data)


@pytest.mark.parametrize(
    ("mark", "actual", "option"),
    [
        ("", "cp1255", "windows-1255"),
        ("", "iso8859-8", "ISO-8859-8"),
        ("\ufeff", "utf-16-le", "utf-16"),
        ("\ufeff", "utf-16-be", "utf-16"),
        ("", "utf-16-be", "utf-16"),
        ("\ufeff", "utf-32-be", "utf-32"),
        ("\ufeff", "utf-8", "utf-8-sig"),
        ("", "utf-8", "utf-8-sig"),
    ],
)
def test_output_keeps_the_encoding(tmp_path, mark, actual, option):
    output = fixed(tmp_path, (mark + TEXT).encode(actual), "--encoding", option, name="in.txt")
    assert output == (mark + TEXT).replace(GLUED, SPACED).encode(actual)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1255"])
def test_undecodable_line_is_copied(tmp_path, encoding):
    bad = GLUED.encode(encoding) + b"\xff\n"
    source = write(tmp_path / "in.txt", bad + GLUED.encode(encoding))
    assert "in.txt:1:" in fix(source, "-o", tmp_path / "out.txt", "--encoding", encoding)
    assert (tmp_path / "out.txt").read_bytes() == bad + SPACED.encode(encoding)


@pytest.mark.parametrize(
    ("name", "data", "options", "advice"),
    [
        ("in.txt", TEXT.encode("cp1255"), [], "--encoding windows-1255"),
        ("in.txt", f"Title\n{TEXT}".encode("cp1255"), [], "--encoding windows-1255"),
        ("in.txt", TEXT.encode("utf-16"), [], "--encoding utf-16"),
        ("in.txt", TEXT.encode("utf-16-le"), [], "--encoding utf-16"),
        ("in.txt", TEXT.encode(), ["--encoding", "cp1255"], "leave out --encoding"),
        ("in.jsonl", line().decode().encode("cp1255"), ["--encoding", "cp1255"], "iconv"),
        ("in.txt", b"\n" + line(), [], "line 2 is a JSON object"),
        ("in", b"header\n\n " + line(), [], "line 3 is a JSON object"),
        ("in", b"[" + line().strip() + b"]", [], "a JSON array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_that_is_something_else(tmp_path, name, data, options, advice):
    assert advice in refusal(tmp_path, write(tmp_path / name, data), "-o", tmp_path / "o", *options)


def test_format_overrides_extension_and_content(tmp_path):
    data = line(title=GLUED)
    assert fixed(tmp_path, data, "--format", "jsonl", name="a.txt") == line(SPACED, title=GLUED)
    data = f"{GLUED}\n".encode() + line(CLEAN)
    assert fixed(tmp_path, data, "--format", "text", name="b") == spaced(data)
