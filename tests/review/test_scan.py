import json
import random
import shlex
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from shard_samples import (
    CLEAN,
    GLUED,
    GLUED_WORDS,
    corpus,
    fix,
    line,
    read_log,
    tree,
    write,
)

from hebspace_cli import Fixer
from hebspace_cli.cli.main import cli
from hebspace_cli.shards.engine import pool, steps
from hebspace_cli.shards.formats import line_source, stream
from hebspace_cli.shards.review import tally
from hebspace_cli.shards.review.encodings import garbled_texts
from hebspace_cli.shards.scan import passes, summary, windows
from hebspace_cli.text.batch import Texts

PROSE = "הילדים הלכו לבית הספר בבוקר ואחר כך חזרו הביתה עם החברים שלהם"


@pytest.fixture
def scan(capfd):
    """Run the command in this process. Returns what it printed, as an object with --json."""

    def run(*arguments, ok=True):
        result = CliRunner().invoke(cli, ["scan", *map(str, arguments)], catch_exceptions=False)
        assert (result.exit_code == 0) == ok, result.stderr
        printed = capfd.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed + result.stderr

    return run


@pytest.fixture
def seeking(monkeypatch):
    monkeypatch.setattr(windows, "SMALLEST_INPUT", 0)


def column(found, key):
    return {group["name"]: group[key] for group in found["groups"]}


def test_it_agrees_with_fix_and_writes_nothing(tmp_path, scan):
    write(tmp_path / "in/clean.jsonl", line(CLEAN) * 9 + line() + b"\nbad\n")
    write(tmp_path / "in/glued.jsonl.gz", line(GLUED_WORDS) * 3 + line())
    before = tree(tmp_path)
    found = scan(tmp_path / "in", "--json")
    assert found == scan(tmp_path / "in", "--json", "--sample", "all")
    table = scan(tmp_path / "in")
    assert tree(tmp_path) == before
    fix(tmp_path / "in", "--diff", "--stats", tmp_path / "stats")
    stats = json.loads((tmp_path / "stats").read_bytes())
    assert found["rate"] == stats["per_10000_words"]["inserted"]
    assert (found["rows"], found["bad_rows"], found["interval"]) == (15, 1, None)
    worst, best = found["groups"]
    assert worst["name"].endswith("glued.jsonl.gz")
    assert [worst[key] for key in ("rows", "words", "affected", "rule")] == [4, 17, 1, "model"]
    assert best["rate"] == pytest.approx(1e4 / 59, abs=0.001)
    assert table.index("glued.jsonl") < table.index("clean.jsonl") < table.index("1 bad row")


ROWS = {"text": [GLUED, CLEAN, GLUED_WORDS], "site": ["a", "b", "a"]}


def write_as(path):
    pairs = list(zip(*ROWS.values(), strict=True))
    if path.suffix == ".parquet":
        pq.write_table(pa.table(ROWS), path, row_group_size=2)
    elif path.suffix == ".arrow":
        with pa.ipc.new_file(path, pa.table(ROWS).schema) as file:
            file.write(pa.table(ROWS))
    elif path.suffix in (".csv", ".tsv"):
        write(path, "\n".join(map(",\t"[path.suffix == ".tsv"].join, [ROWS, *pairs])).encode())
    elif path.suffix in (".txt", ".md"):
        write(path, "\n\n".join(ROWS["text"]).encode())
    else:
        write(path, b"".join(line(text, site=site) for text, site in pairs))
    return path


@pytest.mark.parametrize("sample", ["20000", "all"])
@pytest.mark.parametrize(
    "suffix", ["jsonl", "jsonl.zst", "parquet", "arrow", "csv", "tsv", "txt", "md"]
)
def test_every_format(tmp_path, scan, suffix, sample):
    by = [] if suffix in ("txt", "md") else ["--by", "site"]
    found = scan(write_as(tmp_path / f"in.{suffix}"), "--json", "--sample", sample, *by)
    assert (found["rows"], found["words"], found["missing"]) == (1 if suffix == "md" else 3, 15, 2)
    assert not by or column(found, "missing") == {"a": 2, "b": 0}


def test_a_pipe(hebspace):
    found = json.loads(hebspace("scan", "--json", "--sample", 100, stdin=corpus(3000)).stdout)
    assert found["rows"] == 100
    assert found["estimated_rows"] == 3000


def test_tidy_counts_stray_spaces_apart(tmp_path, scan):
    source = write(tmp_path / "in.jsonl", line("אמרתי שלום , ואז הלכתי") + line())
    found = scan(source, "--json", "--tidy")
    assert (found["missing"], found["stray"], found["affected"]) == (1, 1, 1)
    assert "stray /10,000" in scan(source, "--tidy")


def skewed_rows():
    """Sorted by source: many short glued rows, then fewer long clean ones."""
    short = [{"text": GLUED, "site": "short"}] * 9000
    return short + [{"text": " ".join([CLEAN] * 30), "site": "long"}] * 3000


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("skewed"), skewed_rows()
    lines = [line(row["text"], site=row["site"]) for row in rows]
    write(folder / "one.jsonl", b"".join(lines))
    write(folder / "one.jsonl.zst", b"".join(lines))
    for part in range(12):
        write(folder / f"many/{part:02}.jsonl", b"".join(lines[part * 1000 :][:1000]))
    table = pa.Table.from_pylist(rows)
    with pq.ParquetWriter(folder / "one.parquet", table.schema) as writer:
        writer.write_table(table[:9000], row_group_size=50)
        writer.write_table(table[9000:], row_group_size=5)
    return folder


@pytest.mark.parametrize("name", ["one.jsonl", "one.jsonl.zst", "many", "one.parquet"])
def test_long_rows_and_large_groups_are_not_favoured(skewed, scan, seeking, monkeypatch, name):
    fixed, find = [], Fixer.find
    monkeypatch.setattr(Fixer, "find", lambda f, texts: fixed.append(len(texts)) or find(f, texts))
    extracted, enter = [], passes.Entrants.of

    def watched(shard, fields, extract, *others):
        extracted.append(len(extract.verdicts))
        return enter(shard, fields, extract, *others)

    monkeypatch.setattr(passes.Entrants, "of", watched)
    found = scan(skewed / name, "--json", "--by", "site", "--sample", 1000)
    assert found["rows"] == sum(fixed) == 1000
    assert sum(extracted) == 12_000 if name.endswith("zst") else sum(extracted) < 6000
    assert column(found, "rows")["short"] == pytest.approx(750, abs=100)
    assert found["estimated_rows"] == pytest.approx(12_000, rel=0.15)
    low, high = found["interval"]
    assert 0.6 * high < low < 1e4 * 9000 / (9000 * 5 + 3000 * 180) < high


@pytest.mark.parametrize("name", ["one.jsonl", "one.jsonl.zst", "one.parquet"])
def test_the_seed_alone_chooses_the_sample(skewed, scan, seeking, tmp_path, name):
    def drawn(*options):
        found = scan(skewed / name, "--json", "--sample", 200, "--rows", tmp_path / "r", *options)
        return found, read_log(tmp_path / "r")

    first = drawn("--workers", 1)
    assert first == drawn("--workers", 3)
    assert first[0] == scan(skewed / name, "--json", "--sample", 200)
    assert first[1] != drawn("--seed", -1)[1]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\n\n"])
@pytest.mark.parametrize("suffix", ["jsonl", "txt"])
def test_rows_found_by_seeking_have_their_own_numbers(tmp_path, scan, seeking, suffix, ending):
    rng = random.Random(0)
    lengths = [rng.randint(1, 9) for _ in range(4000)]
    texts = [" ".join(["שלום"] * length) for length in lengths]
    lines = [line(text)[:-1] if suffix == "jsonl" else text.encode() for text in texts]
    source = write(tmp_path / f"in.{suffix}", b"\xef\xbb\xbf" + ending.join(lines))
    scan(source, "--sample", 200, "--rows", tmp_path / "rows.jsonl")
    rows = read_log(tmp_path / "rows.jsonl")
    assert len({row["row"] for row in rows}) == 200
    step = ending.count(b"\n")
    assert [row["words"] for row in rows] == [lengths[(row["row"] - 1) // step] for row in rows]


@pytest.mark.parametrize("width", [1, 2, 7, 100])
def test_windows_that_cover_the_files_hold_each_line_once(tmp_path, width):
    files = [b"a\nbb\n\nccccccccccc\nd", b"", b"\nee\n", b"f\n"]
    placed = windows.place_windows([len(data) for data in files], width, 1, random.Random(0))
    for data, own in zip(files, placed, strict=True):
        with write(tmp_path / "file", data).open("rb") as file:
            found = list(windows.lines_in(file, own))
        assert b"".join(lines for *_, lines in found).splitlines() == data.splitlines()
        assert all((data + b"\n").startswith(lines, offset) for _, offset, lines in found)


def test_a_report_of_rows_found_by_seeking_gives_their_bytes(skewed, scan, seeking, tmp_path):
    scan(skewed / "one.jsonl", "--sample", 100, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    offset = int(page.partition("one.jsonl, byte ")[2].split()[0])
    assert offset % len(line(site="short")) == 0
    assert "A random sample of 100 rows" in page and "95% interval" in page


GARBLED = {
    name: PROSE.encode(right).decode(wrong, "replace")
    for name, right, wrong in [
        ("utf-8 as cp1252", "utf-8", "cp1252"),
        ("utf-8 as latin-1", "utf-8", "latin-1"),
        ("utf-8 as cp1255", "utf-8", "cp1255"),
        ("utf-8 as mac", "utf-8", "mac-roman"),
        ("utf-8 as dos", "utf-8", "cp862"),
        ("cp1255 as latin-1", "cp1255", "latin-1"),
        ("cp1255 as utf-8", "cp1255", "utf-8"),
    ]
}
SOUND = [
    "",
    PROSE,
    "ג׳ירפה, צ׳יפס וז׳אנר: א׳ ב׳ ג׳ ד׳ ה׳",
    "בְּרֵאשִׁית בָּרָא אֱלֹהִים חֳדָשִׁים אֳנִיּוֹת",
    "3×4×5×6×7 ××××××",
    "L'idée a été créée à Åre; hääyöaie, þæð",
    "שלום \ud83d 😀😀😀😀 ’’’’ ————",
    f"{PROSE} {PROSE} \ufffd\ufffd\ufffd\ufffd",
]


@pytest.mark.parametrize("kind", GARBLED)
def test_wrong_encodings_are_told_from_sound_text(kind):
    texts = [*SOUND, GARBLED[kind], f"<p>{CLEAN}</p> {GARBLED[kind]}"]
    assert garbled_texts(Texts.of(texts)).tolist() == [False] * len(SOUND) + [True, True]


@pytest.mark.parametrize("name", ["rows.jsonl.gz", "rows.parquet"])
@pytest.mark.parametrize("sample", ["20000", "all"])
def test_rows_to_filter_on(tmp_path, scan, name, sample):
    texts = GLUED, PROSE[::-1], GARBLED["utf-8 as cp1252"]
    data = b"".join(line(text, site=n % 2) for n, text in enumerate(texts))
    source = write(tmp_path / "in.jsonl", data + b"\n" + line(PROSE).decode().encode("cp1255"))
    found = scan(source, "--json", "--sample", sample, "--by", "site", "--rows", tmp_path / name)
    assert (found["reversed"], found["wrong_encoding"]) == (0.25, 0.5)
    assert column(found, "reversed") == {"0": 0, "1": 1, "(none)": 0}
    parquet = name.endswith("parquet")
    rows = pq.read_table(tmp_path / name).to_pylist() if parquet else read_log(tmp_path / name)
    assert rows[0] == {
        "shard": str(source),
        "row": 1,
        "words": 5,
        "missing": 1,
        "stray": 0,
        "reversed": False,
        "wrong_encoding": False,
        "bad": False,
        "group": "0",
    }
    flags = [(row["row"], row["reversed"], row["wrong_encoding"], row["bad"]) for row in rows[1:]]
    assert flags == [(2, True, False, False), (3, False, True, False), (5, False, True, True)]
    assert "25% are reversed" in scan(source)


def test_memory_does_not_grow_with_the_groups(tmp_path, scan, monkeypatch):
    monkeypatch.setattr(tally, "GROUPS_KEPT", 100)
    for module in (line_source, stream, steps, pool):
        monkeypatch.setattr(module, "BATCH_BYTES", 20_000)

    def peak(rows):
        data = (line(site="big") if n % 50 == 0 else line("כן", site=n) for n in range(rows))
        source = write(tmp_path / "in.jsonl", b"".join(data))
        tracemalloc.start()
        found = scan(source, "--json", "--by", "site", "--sample", "all", "--workers", 1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(found["groups"]) == 101
        assert sum(column(found, "rows").values()) == rows
        assert (found["groups"][0]["name"], found["groups"][0]["rows"]) == ("big", rows // 50)
        return used

    peak(500)
    assert peak(40_000) < 1.5 * peak(10_000)


def test_the_table_is_not_filled_by_tiny_groups(tmp_path, scan):
    tiny = b"".join(line("כן.לא", site=f"tiny{n}") for n in range(60))
    data = tiny + line(site="large\x1b[2J") * 200 + line(PROSE[::-1], site="backwards")
    table = scan(write(tmp_path / "in.jsonl", data), "--by", "site")
    assert r"large\x1b[2J" in table and "backwards" in table and "25 of 62" in table


@pytest.mark.parametrize("given", ["in", ".", "**/*.jsonl", "in/a b.jsonl"])
def test_the_closing_command_runs(tmp_path, scan, monkeypatch, given):
    write(tmp_path / "here/in/a b.jsonl", corpus(3).replace(b'"text"', b'"body"'))
    write(tmp_path / "here/fixed", b"taken")
    keep = write(tmp_path / "keep", "לביתהספר".encode())
    monkeypatch.chdir(tmp_path / "here")
    options = ["--field", "body", "--keep", str(keep), "--no-ner-filter", "--protect", "a|'b"]
    *_, promise, command = scan(given, "--sample=9", *options, "--by=id").splitlines()
    assert "second" in promise
    words = shlex.split(command)
    assert words[:4] + words[5:] == ["hebspace", "fix", given, "-o", *options]
    assert "Inserted 1 space" in fix(*words[2:])


@pytest.mark.parametrize(
    ("seconds", "said"),
    [
        (0, "a few seconds"),
        (80, "about 80 seconds"),
        (600, "about 10 minutes"),
        (9e5, "about 10 days"),
    ],
)
def test_durations(seconds, said):
    assert summary.duration(seconds) == said


@pytest.mark.parametrize("sample", ["20000", "all"])
def test_a_broken_shard_is_named_and_left_out(tmp_path, scan, sample):
    write(tmp_path / "in/good.jsonl", corpus(3))
    cut = write(tmp_path / "in/cut.jsonl.gz", corpus(3000))
    cut.write_bytes(cut.read_bytes()[:-9])
    assert "cut.jsonl.gz: the gzip data is cut" in scan(
        tmp_path / "in", "--sample", sample, ok=False
    )
    found = scan(tmp_path / "in", "--json", "--sample", sample, ok=False)
    assert (found["rows"], found["unfinished_shards"]) == (3, [str(cut)])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("many --field body --sample 100", "no row has text in the field 'body'"),
        ("one.jsonl --field body --sample 100", "no row has text in the field 'body'"),
        ("one.parquet --field body", "no row has text in the field 'body'"),
        ("one.jsonl --by host --sample 10", "correct --by"),
        ("one.jsonl --sample 0", "a number of rows, or all"),
        ("one.jsonl --rows rows.csv", "JSONL or Parquet"),
        ("one.jsonl --rows one.jsonl", "also an input"),
        ("one.jsonl --report=", "is empty"),
        ("one.parquet --format jsonl --sample 10", "Parquet"),
    ],
)
def test_mistakes(skewed, scan, seeking, monkeypatch, options, cause):
    monkeypatch.chdir(skewed)
    message = scan(*options.split(), ok=False)
    assert cause in message and "To fix it" not in message


@pytest.mark.parametrize("data", [b"", b"\n\n", b'{"text": "no Hebrew"}\n'])
def test_nothing_to_find(tmp_path, scan, data):
    source = write(tmp_path / "in.jsonl", data)
    files = "--report", tmp_path / "report", "--rows", tmp_path / "rows.parquet"
    assert "0.0 spaces are missing" in scan(source, *files)
    assert pq.read_table(tmp_path / "rows.parquet").num_rows == data.count(b"{")


def test_files_are_no_more_readable_than_the_input(tmp_path, scan):
    (source := write(tmp_path / "in.jsonl", line())).chmod(0o600)
    scan(source, "--report", tmp_path / "report", "--rows", tmp_path / "rows")
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
