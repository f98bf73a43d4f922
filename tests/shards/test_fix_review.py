"""The diff, the edit log, the stats and the report."""

import json
import re

import pytest
from shard_samples import (
    CLEAN,
    GLUED,
    GLUED_WORDS,
    corpus,
    fix,
    fixed,
    line,
    read_log,
    tree,
    write,
)

from hebspace_cli import Fixer

(RULE,) = (edit.rule for edit in Fixer().edits(GLUED))
HOSTILE = "\x1b[2J\u202e<img src=x>\n\ud83d "


def escaped_line(text):
    return json.dumps({"text": text}).encode() + b"\n"


@pytest.mark.parametrize("log", ["edits.jsonl", "edits.jsonl.gz"])
def test_replaying_the_edit_log_gives_the_output(tmp_path, log):
    texts = [CLEAN, f"😀 \ud83d é\n{GLUED} {GLUED_WORDS}", GLUED]
    output = fixed(tmp_path, b"\n".join(map(escaped_line, texts)), "--edits", tmp_path / log)
    edits = read_log(tmp_path / log)
    assert [(e["row"], e["source"]) for e in edits] == [(3, "rule"), (3, "model"), (5, "rule")]
    for edit in reversed(edits):
        assert (edit["shard"], edit["field"]) == (str(tmp_path / "in.jsonl"), "text")
        assert edit["applied"] and 0.5 < edit["score"] <= 1
        text = texts[edit["row"] // 2]
        texts[edit["row"] // 2] = f"{text[: edit['offset']]} {text[edit['offset'] :]}"
    assert output == b"\n".join(map(escaped_line, texts))


def test_kept_word_is_logged_as_refused(tmp_path):
    keep = write(tmp_path / "keep.txt", "\ufeffלביתהספר\r\n".encode())
    data = line(GLUED_WORDS)
    assert fixed(tmp_path, data, "--keep", keep, "--edits", tmp_path / "e") == data
    assert [(e["source"], e["applied"]) for e in read_log(tmp_path / "e")] == [("keep-list", False)]


def test_stats(tmp_path):
    fixed(tmp_path, corpus(30) + b"\nbad\n", "--stats", tmp_path / "s", "--threshold", 0.8)
    stats = json.loads((tmp_path / "s").read_bytes())
    assert stats["settings"].items() >= Fixer(threshold=0.8).describe().items()
    assert [stats[name] for name in ("rows", "rows_changed", "inserted")] == [31, 20, 20]
    assert stats["by_source"]["model"] == sum(stats["scores"].values()) == 10
    assert stats["per_10000_words"]["inserted"] == pytest.approx(2e5 / stats["words"])
    assert [bad["row"] for bad in stats["first_bad_rows"]] == [32]


def test_diff_writes_no_corpus_and_stops_at_its_limit(tmp_path, capfd):
    for name in "abc":
        write(tmp_path / f"{name}.jsonl", corpus(3))
    before = tree(tmp_path)
    assert "Would insert 6 spaces" in fix(tmp_path, "--diff")
    shown = capfd.readouterr().out.splitlines()
    assert shown[0] == f"{tmp_path}/a.jsonl:1: text: rule 1.00 {RULE}\tהם הגיעו.␣הלילה אל העיר"
    assert len(shown) == 6
    fix(tmp_path, "--diff", "--limit", 3)
    assert capfd.readouterr().out.splitlines() == shown[:3]
    assert tree(tmp_path) == before


def test_corpus_text_cannot_drive_the_terminal(tmp_path, capfd):
    rows = b"".join(
        escaped_line(f"{'😀' * 30}{' ' * n}{HOSTILE}{GLUED} {'😀' * 30}") for n in range(4)
    )
    write(tmp_path / "\x1b[2J.jsonl", rows + b"bad\n")
    write(tmp_path / "other.jsonl", json.dumps({HOSTILE: "x"}).encode())
    message = fix(tmp_path, "--diff", ok=False)
    shown = capfd.readouterr().out
    assert shown.count(r"\x1b[2J\u202e<img src=x>\n\ud83d הם הגיעו.␣") == 4
    message += fix(tmp_path, "-o", tmp_path, ok=False)
    assert not re.search("[\x1b\u202e]", shown + message)
