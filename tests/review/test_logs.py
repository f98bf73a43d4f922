"""The diff, the edit log, the stats and the report."""

import json
import os
import re
from collections import Counter
from pathlib import Path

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
    spaced,
    tree,
    write,
)

from hebspace_cli import Fixer

(RULE,) = (edit.rule for edit in Fixer().edits(GLUED))
RELEASED = Path(__file__).with_name("released-0.1.0")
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


def test_rules_are_named_and_counted(tmp_path):
    fixed(tmp_path, corpus(30), "--edits", tmp_path / "e", "--stats", tmp_path / "s")
    made = Counter((edit["source"], edit["rule"]) for edit in read_log(tmp_path / "e"))
    assert made == {("rule", RULE): 10, ("model", None): 10}
    assert json.loads((tmp_path / "s").read_bytes())["by_rule"] == {RULE: 10}


def test_rows_are_counted_once_whatever_their_fields(tmp_path):
    rows = [{"a": [GLUED, GLUED], "b": GLUED}, {"a": []}, {"a": [CLEAN], "b": GLUED}, {"b": CLEAN}]
    data = "\n\n".join(map(json.dumps, rows)).encode()
    fixed(tmp_path, data, "--field=a", "--field=b", "--stats", tmp_path / "s")
    stats = json.loads((tmp_path / "s").read_bytes())
    counts = [stats[name] for name in ("rows", "rows_changed", "rows_without_text", "inserted")]
    assert counts == [4, 2, 1, 4]


@pytest.mark.parametrize("ascii_only", [False, True])
def test_removals_are_in_the_log_stats_summary_and_diff(tmp_path, capfd, ascii_only):
    text = "😀 אמרתי שלום ,ואז הלכתי הביתה !"
    source = write(
        tmp_path / "in.jsonl", json.dumps({"text": text}, ensure_ascii=ascii_only).encode()
    )
    logs = "--edits", tmp_path / "e", "--stats", tmp_path / "s"
    summary = fix(source, "--tidy", *logs)
    assert "Inserted 1 space (1 by rules, 0 by the model) and removed 2 in 1 of 1 row" in summary
    for edit in reversed(read_log(tmp_path / "e")):
        at, removes = edit["offset"], edit["removes"]
        text = text[:at] + text[at + 1 :] if removes else f"{text[:at]} {text[at:]}"
    assert text == json.loads(capfd.readouterr().out)["text"] == "😀 אמרתי שלום, ואז הלכתי הביתה!"
    stats = json.loads((tmp_path / "s").read_bytes())
    assert [stats[key] for key in ("format", "inserted", "removed")] == [2, 1, 2]
    assert sum(stats["by_rule"].values()) == stats["by_source"]["rule"] == 3
    fix(source, "--tidy", "--diff")
    shown = capfd.readouterr().out
    assert "שלום⌫,ואז" in shown and ",␣ואז" in shown and "הביתה⌫!" in shown


def test_logs_go_with_a_corpus_on_standard_output(tmp_path, hebspace):
    logs = [f"--{log}={tmp_path / log}" for log in ("edits", "stats", "report")]
    assert hebspace("fix", *logs, stdin=corpus(3)).stdout == spaced(corpus(3))
    assert len(read_log(tmp_path / "edits")) == 2
    assert json.loads((tmp_path / "stats").read_bytes())["inserted"] == 2
    assert "<mark>" in (tmp_path / "report").read_text(encoding="utf-8")


@pytest.mark.parametrize("option", ["--output=-", "--stats=stats"])
def test_a_folder_goes_to_standard_output_when_that_is_meant(tmp_path, capfd, monkeypatch, option):
    monkeypatch.chdir(tmp_path)
    shards = {"a.jsonl.gz": line()[:-1], "b.jsonl": b"", "c.jsonl": line(), "d.jsonl": line()[:-1]}
    for name, data in shards.items():
        write(tmp_path / "in" / name, data)
    assert "4 done" in fix("in", option)
    assert capfd.readouterr().out.encode() == spaced(line() * 3)[:-1]
    write(tmp_path / "in/e.txt", b"text")
    assert "only if all are JSONL" in fix("in", option, ok=False)
    monkeypatch.setattr(os, "isatty", lambda descriptor: descriptor == 1)
    assert "need -o FOLDER" in fix("in", option, ok=False)
    assert not capfd.readouterr().out


def test_by_groups_the_stats_and_the_summary(tmp_path):
    data = line(url="https://A.example/1") * 2 + line(CLEAN, url="http://u@b.example:80/?q")
    source = write(tmp_path / "in.jsonl", data + line(CLEAN))
    summary = fix(source, "-o", tmp_path / "out", "--by", "url", "--stats", tmp_path / "s")
    groups = json.loads((tmp_path / "s").read_bytes())["groups"]
    found = [(group["name"], group["rows"], group["missing"]) for group in groups]
    assert found == [("a.example", 2, 2), ("(none)", 1, 0), ("b.example", 1, 0)]
    assert "a.example" in summary


def shape(value):
    return {k: shape(v) for k, v in value.items()} if isinstance(value, dict) else type(value)


def test_a_program_for_the_released_logs_reads_todays(tmp_path):
    write(tmp_path / "in/a.jsonl", (RELEASED / "input.jsonl").read_bytes())
    fix(
        tmp_path / "in",
        "-o",
        tmp_path / "out",
        "--edits",
        tmp_path / "e",
        "--stats",
        tmp_path / "s",
    )
    for old, new in zip(read_log(RELEASED / "edits.jsonl"), read_log(tmp_path / "e"), strict=True):
        assert new == old | {"score": new["score"], "rule": new["rule"]}
    old, new = (json.loads(path.read_bytes()) for path in (RELEASED / "stats.json", tmp_path / "s"))
    assert shape(new["settings"]).items() >= shape(old.pop("settings")).items()
    assert sum(new["scores"].values()) == sum(old.pop("scores").values())
    assert new["per_10000_words"].items() >= old.pop("per_10000_words").items()
    assert new.items() >= old.items()


def test_a_shard_that_the_last_release_finished_is_done_again(tmp_path):
    data = (RELEASED / "input.jsonl").read_bytes()
    write(tmp_path / "in/a.jsonl", data)
    write(tmp_path / "out/a.jsonl", b"by the old rules")
    for path in (*RELEASED.glob("*.record"), *RELEASED.glob("*.edits")):
        write(tmp_path / ".out.hebspace" / path.name, path.read_bytes())
    command = tmp_path / "in", "-o", tmp_path / "out", "--edits", tmp_path / "e"
    assert "Inserted 2 spaces" in fix(*command)
    assert tree(tmp_path / "out") == {"a.jsonl": spaced(data)}
    assert len(tree(tmp_path / ".out.hebspace")) == 2  # replaced, not left beside the new ones
    assert "1 already finished" in fix(*command)


@pytest.mark.parametrize(
    "options", [["--stats=-"], ["--stats=a", "--edits=a"], ["-oa", "--report=a"]]
)
def test_a_log_needs_a_place_of_its_own(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    source = write(tmp_path / "in.jsonl", line())
    assert "give the log a file of its own" in fix(source, *options, ok=False)
