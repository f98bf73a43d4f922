"""--tidy moves and removes spaces, and does nothing else."""

import json
import random
import re
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hebspace_cli import Edit, Fixer

TIDY = Fixer(tidy=True)
LINES = (Path(__file__).parent / "cases" / "tidy.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.replace("⏎", "\n") for line in LINES if not line.startswith("# ")]
SAMPLE = (files("hebspace_cli.evaluation") / "sample.txt").read_text(encoding="utf-8").splitlines()


def before(case):
    return case.replace("¦", "").replace("␡", " ")


def after(case):
    return case.replace("¦", " ").replace("␡", "")


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_case(case):
    assert TIDY.fix(before(case)) == after(case)
    assert TIDY.fix(after(case)) == after(case)


def test_nothing_is_removed_unless_asked():
    assert not any(
        edit.removes for edits in Fixer().edits_many(map(before, CASES)) for edit in edits
    )


def test_a_move_is_a_removal_and_an_insertion():
    assert TIDY.edits("שלום ,ואז") == [
        Edit(4, 1.0, "rule", "space-before-mark", removes=True),
        Edit(6, 1.0, "rule", "space-before-mark"),
    ]


@pytest.mark.parametrize(
    "case",
    [
        "\u202bשלום\u202a␡,\u202c¦ואז\u202a␡.\u202c\u202c",
        "שלום␡\u202a,\u202c¦ואז␡\u200f?",
        'צה\u200f␡\u200f"␡\u200fל (\u200e␡סוף סוף␡\u200f)',
        "ש␡\u200fָלוֹם",
        # Inside a left-to-right run the mark follows its number, so there is nothing to mend.
        "בשנת \u202a ,2020\u202c¦נחתם ההסכם",
        "שלום\u00a0? שלום\u00a0 ! שלום&nbsp;.",
    ],
    ids=range(6),
)
def test_direction_marks_and_other_spaces_stay(case):
    assert TIDY.fix(before(case)) == after(case)


def test_displaced_marks_come_back():
    rng = random.Random(0)

    def displace(line):
        line = re.sub(r"\b([,.:;?!])( |$)", lambda m: " " + m[1] + rng.choice(["", m[2]]), line)
        return re.sub(r'(?<!\w)(["(])([^"()]+)([")])(?!\w)', r"\1 \2 \3", line)

    clean = [line for line in SAMPLE if TIDY.fix(line) == line and displace(line) != line]
    fixed = TIDY.fix_many(map(displace, clean))
    assert len(clean) > 100
    assert sum(a == b for a, b in zip(clean, fixed, strict=True)) >= 0.99 * len(clean)
    assert TIDY.fix_many(fixed) == fixed


def test_any_text_differs_only_in_spaces_and_depends_on_itself_alone():
    rng = random.Random(1)
    parts = [
        *"      ,.:?!()[]\"'-\n\t\u00a0\u202a\u202c\u05b8םב",
        "שלום",
        "צה",
        "ל",
        "12",
        "ab",
        "🙂",
    ]
    texts = ["".join(rng.choices(parts, k=rng.randrange(25))) for _ in range(3000)]
    fixed = TIDY.fix_many(texts)
    assert sum(len(a) > len(b) for a, b in zip(texts, fixed, strict=True)) > 100
    assert TIDY.fix_many(texts[::-1]) == fixed[::-1]
    for text, result in zip(texts, fixed, strict=True):
        assert result.replace(" ", "") == text.replace(" ", "")
        assert re.findall("(?m)^ *| *$", result) == re.findall("(?m)^ *| *$", text)


def test_no_rule_or_guard_reads_across_the_edge_of_a_text():
    lines = [before(case) for case in CASES] + ["רשת סי .פי", "הגרס השנים1 5", "ד י ם", "ב .Net"]
    halves = [
        half for line in lines for at in range(len(line)) for half in (line[:at], line[at + 1 :])
    ]
    apart = TIDY.edits_many(text for half in halves for text in (half, ""))
    assert TIDY.edits_many(halves) == apart[::2]


@pytest.mark.parametrize(
    "encode",
    [
        lambda row: json.dumps(row, ensure_ascii=False),
        json.dumps,
        lambda row: json.dumps(row, separators=",:").replace(" ", "\\u0020"),
    ],
    ids=["plain", "escaped", "escaped spaces"],
)
def test_jsonl(hebspace, encode):
    rows = [{"id": "א , ב", "text": before(case), "n": 1} for case in CASES]
    source = "".join(encode(row) + "\n" for row in rows).encode()
    fixed = hebspace("fix", "--tidy", stdin=source).stdout
    expected = [row | {"text": after(case)} for row, case in zip(rows, CASES, strict=True)]
    assert list(map(json.loads, fixed.splitlines())) == expected
    assert re.sub(rb" |\\u0020", b"", fixed) == re.sub(rb" |\\u0020", b"", source)


def test_text(hebspace, tmp_path):
    source, output = tmp_path / "in.txt", tmp_path / "out.txt"
    case = "\ufeff" + "\r\n".join(case for case in CASES if "\n" not in case)
    source.write_bytes(before(case).encode())
    hebspace("fix", source, "-o", output, "--tidy")
    assert output.read_bytes() == after(case).encode()


def test_parquet(hebspace, tmp_path):
    def table(side):
        texts = [None, "", *map(side, CASES)]
        return pa.table({"text": texts, "parts": [[text, text] for text in texts]})

    source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pq.write_table(table(before), source)
    hebspace("fix", source, "-o", output, "--tidy", "--field", "text", "--field", "parts")
    assert pq.read_table(output).to_pydict() == table(after).to_pydict()
