import os
import shutil
import stat
from pathlib import Path

import pytest
from shard_samples import GLUED, corpus, fix, line, read, refusal, spaced, tree, write

from hebspace_cli.cli.fix import command
from hebspace_cli.runtime.folder import bundled_path


@pytest.fixture(autouse=True)
def crawl(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.jsonl", "2024/a.jsonl.zst", "2024/חדשות/b.json.gz", "2025/a.jsonl.zst"):
        write(tmp_path / "in" / name, corpus(3, name))


def test_folder_is_mirrored(tmp_path):
    write(tmp_path / "in/c.txt", GLUED.encode())
    (tmp_path / "in/2026").symlink_to(write(tmp_path / "elsewhere/d.jsonl", line()).parent)
    (tmp_path / "in/2024/loop").symlink_to(tmp_path / "in")
    for other in ("README.md", "_SUCCESS", "_temporary/e.jsonl", ".cache/f.json", "._a.jsonl"):
        write(tmp_path / "in" / other, b"\0")
    assert "6 done" in fix("in", "-o", "out")
    names = tree(tmp_path / "out")
    assert len(names) == 6
    for name in names:
        assert read(tmp_path / "out" / name) == spaced(read(tmp_path / "in" / name))


@pytest.mark.parametrize(
    ("arguments", "outputs"),
    [
        (["in/*/a.jsonl.zst", "-o", "out"], ["2024/a.jsonl.zst", "2025/a.jsonl.zst"]),
        (["in/**/*.gz", "-o", "out"], ["2024/חדשות/b.json.gz"]),
        (["in/a.jsonl", "in/2025", "-o", "out"], ["a.jsonl", "a.jsonl.zst"]),
        (["in/a.jsonl", "-o", "out/"], ["a.jsonl"]),
        (["in/a.jsonl", "-o", "out/new/b.jsonl"], ["new/b.jsonl"]),
    ],
)
def test_where_outputs_go(tmp_path, arguments, outputs):
    fix(*arguments)
    assert sorted(tree(tmp_path / "out")) == outputs


def test_glob_may_write_where_it_does_not_look(tmp_path):
    fix("in/*.jsonl", "-o", "in/fixed")
    assert "1 shard: 0 done, 1 already finished" in fix("in/*.jsonl", "-o", "in/fixed")


@pytest.mark.parametrize("name", ["a[1].jsonl", "x" * 240 + ".jsonl", os.fsdecode(b"\xe0.jsonl")])
def test_unusual_names(tmp_path, name):
    fix(write(tmp_path / name, line()), "-o", "out/", "--edits=e", "--stats=s", "--report=r")
    assert tree(tmp_path / "out") == {name: spaced(line())}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.jsonl -o out.jsonl", "missing.jsonl: no such file"),
        ("in/a.jsonl missing.jsonl -o out", "missing.jsonl: no such file"),
        ("in/*.parquet -o out", "no file matches"),
        ("empty -o out", "no .jsonl"),
        ("in", "need -o FOLDER"),
        ("in -o out.jsonl", "must be a folder"),
        ("in/a.jsonl -o out.parquet", "keeps the input's format"),
        ("in/a.jsonl -o in/a.jsonl", "also an input"),
        ("in/a.jsonl -o in/2024/../a.jsonl", "also an input"),
        ("in/a.jsonl -o soft.jsonl", "also an input"),
        ("in/a.jsonl -o hard.jsonl", "also an input"),
        ("in/a.jsonl -o in", "also an input"),
        ("in -o in", "also an input"),
        ("in/a.jsonl -o out.jsonl --edits in/a.jsonl", "also an input"),
        ("in/a.jsonl -o out.jsonl --stats out.jsonl", "both"),
        ("in/a.jsonl --stats -", "both"),
        ("in/a.jsonl -o out.jsonl --report empty", "is a folder"),
        ("in/a.jsonl -o out.jsonl --stats in/a.jsonl/stats", "in/a.jsonl/stats"),
        ("in/2024/a.jsonl.zst in/2025/a.jsonl.zst -o out", "both in/2024/a.jsonl.zst and in/2025"),
        ("in/2024 in/2025 -o out", "both"),
        ("in -o in/fixed", "inside the input"),
        ("in -o link/fixed", "inside the input"),
        ("in/**/*.zst -o in/fixed", "inside the input"),
        ("in -o out --edits in/edits.jsonl", "inside the input"),
        ("in/a.jsonl -o out.jsonl --rank 0 --world-size 2", "need an output folder"),
        ("in -o out --resume-dir in/a.jsonl/records", "--resume-dir"),
        ("in/a.jsonl -o out.jsonl --model empty", "empty"),
    ],
)
def test_refused_before_any_work(tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("in")
    (tmp_path / "soft.jsonl").symlink_to("in/a.jsonl")
    (tmp_path / "hard.jsonl").hardlink_to("in/a.jsonl")
    assert cause in refusal(tmp_path, *arguments.split())


@pytest.mark.parametrize(
    "options",
    [
        "--diff -o out",
        "--limit 3",
        "--rank 0",
        "--rank 2 --world-size 2",
        "--encoding x",
        "--field=",
    ],
)
def test_options_that_make_no_sense(options):
    assert "Usage:" in fix("in/a.jsonl", *options.split(), ok=False)


def test_damaged_model(tmp_path):
    shutil.copytree(bundled_path(), tmp_path / "model")
    os.truncate(max((tmp_path / "model").iterdir(), key=lambda path: path.stat().st_size), 99)
    assert "damaged" in refusal(tmp_path, "in", "-o", "out", "--model", "model")


def test_replaced_output_keeps_its_link_and_permissions(tmp_path):
    write(tmp_path / "real.jsonl", b"old").chmod(0o600)
    (tmp_path / "link.jsonl").symlink_to("real.jsonl")
    fix("in/a.jsonl", "-o", "link.jsonl")
    assert read(tmp_path / "real.jsonl") == spaced(corpus(3, "a.jsonl"))
    assert stat.S_IMODE((tmp_path / "real.jsonl").stat().st_mode) == 0o600


def test_named_pipe_is_written_in_place(tmp_path):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        fix("in/a.jsonl", "-o", "pipe")
        assert pipe.read() == spaced(corpus(3, "a.jsonl"))
    assert (tmp_path / "pipe").is_fifo()


def test_a_shard_may_lack_a_field_that_others_have(tmp_path):
    options = "in", "-o", "out", "--field", "text", "--field", "title"
    assert "no row of any shard has text in the field 'title'" in fix(*options, ok=False)
    write(tmp_path / "in/titled.jsonl", line(title=GLUED))
    fix(*options)
    assert read(tmp_path / "out/titled.jsonl") == spaced(line(title=GLUED))


def test_every_option_is_documented():
    page = (Path(__file__).parents[2] / "docs/fix.md").read_text(encoding="utf-8")
    flags = [flag for option in command.params for flag in option.opts if flag.startswith("-")]
    assert [flag for flag in flags if f"`{flag}" not in page] == []
