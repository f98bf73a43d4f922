"""Which of a folder's files are shards, and who may read what is made of them."""

import errno
import json
import logging
import os
import shutil
import stat
import time

import pytest
from shard_samples import GLUED, PATIENCE, SPACED, fix, line, refusal, spaced, start, tree, write

from hebspace_cli.runtime.folder import MANIFEST, bundled_path

TABLE = f"id,text\n1,{GLUED}\n".encode()
CONTENT = {"jsonl": line(), "csv": TABLE, "tsv": TABLE.replace(b",", b"\t")}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(folder, names):
    for name in names.split():
        write(folder / name, CONTENT.get(name.rpartition(".")[2], GLUED.encode()))


@pytest.mark.parametrize(
    ("names", "options", "shards"),
    [
        ("a.jsonl b.csv c.tsv d.arrow README.md", "", "a.jsonl"),
        ("b.csv x/c.tsv README.md LICENSE", "", "b.csv x/c.tsv"),
        ("a.jsonl b.csv notes.txt LICENSE", "--format csv", "b.csv"),
        ("a.jsonl b.csv", "--format jsonl", "a.jsonl"),
        ("a.jsonl b.md x/c.html d.txt", "--format document", "b.md d.txt x/c.html"),
        ("_src=web/a.jsonl _temporary/b.jsonl _src=web/_c.jsonl", "", "_src=web/a.jsonl"),
    ],
)
def test_which_files_are_shards(tmp_path, names, options, shards):
    make(tmp_path / "in", names)
    fix("in", "-o", "out", *options.split())
    inputs = tree(tmp_path / "in")
    assert tree(tmp_path / "out") == {name: spaced(inputs[name]) for name in shards.split()}


def test_documents_alone_make_no_corpus(tmp_path):
    make(tmp_path / "in", "README.md")
    assert "--format document" in refusal(tmp_path, "in", "-o", "out")


def test_data_files_that_are_passed_over_are_counted(tmp_path, caplog):
    folder = tmp_path / "in\x1b[2J"
    make(folder, "a.jsonl _b.jsonl .c.jsonl .d/e.jsonl \x1b[31m.csv _f/g.jsonl.gz README.md .keep")
    with caplog.at_level(logging.INFO):
        fix(folder, "-o", "out")
    data, others = (message for message in caplog.messages if "left out" in message)
    assert "data files left out: 5," in data
    assert "left out: 1, such as 'README.md'" in others
    assert "\x1b" not in data + others


@pytest.mark.parametrize(
    ("pattern", "shards"),
    [
        ("**", "a.jsonl x/b.jsonl x/y/c.jsonl x/y/d.txt"),
        ("**/*.jsonl", "a.jsonl x/b.jsonl x/y/c.jsonl"),
        ("**/**/y/**", "x/y/c.jsonl x/y/d.txt"),
        ("*/*", "x/b.jsonl"),
        (".*/[e-f].jsonl", ".hidden/e.jsonl"),
    ],
)
def test_glob_reads_each_file_once(tmp_path, pattern, shards):
    make(tmp_path / "in", "a.jsonl x/b.jsonl x/y/c.jsonl x/y/d.txt .hidden/e.jsonl x/.f.jsonl")
    (tmp_path / "in/x/y/loop").symlink_to(tmp_path / "in")
    fix(f"in/{pattern}", "-o", "out")
    assert sorted(tree(tmp_path / "out")) == shards.split()


@pytest.mark.parametrize("given", ["in", "in/**/*.jsonl", "in/*/b.jsonl"])
def test_unreadable_folder_stops_the_run(tmp_path, monkeypatch, given):
    make(tmp_path / "in", "a.jsonl locked/b.jsonl open/b.jsonl")
    scandir = os.scandir

    def refuse(path):  # modes do not stop root
        if str(path) == "in/locked":
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert "in/locked: Permission denied" in refusal(tmp_path, given, "-o", "out")
    fix("in/*.jsonl", "-o", "out")


def modes(folder):
    return {stat.S_IMODE((folder / name).stat().st_mode) for name in tree(folder)}


@pytest.mark.parametrize(("mode", "made"), [(0o600, 0o600), (0o440, 0o640), (0o444, 0o644)])
@pytest.mark.parametrize("output", ["made/out/", "made/out.jsonl"])
def test_nothing_is_more_readable_than_the_input(tmp_path, request, mode, made, output):
    umask = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(umask))
    write(tmp_path / "a.jsonl", line()).chmod(mode)
    write(tmp_path / "made/report", b"from an earlier run")
    fix("a.jsonl", "-o", output, *(f"--{log}=made/{log}" for log in ("edits", "stats", "report")))
    assert modes(tmp_path / "made") == {made}


def test_log_of_several_inputs_follows_the_most_private(tmp_path):
    write(tmp_path / "in/a.jsonl", line()).chmod(0o600)
    write(tmp_path / "in/b.jsonl", line()).chmod(0o640)
    fix("in", "-o", "out", "--edits", "logs/edits")
    fix("in/a.jsonl", "-o", (tmp_path / "logs/by-url.jsonl").as_uri())
    assert modes(tmp_path / "logs") == {0o600}
    assert modes(tmp_path / "out") == {0o600, 0o640}


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second group")
def test_only_the_inputs_own_group_may_read(tmp_path, monkeypatch):
    write(tmp_path / "a.jsonl", line()).chmod(0o640)
    os.chown("a.jsonl", -1, 4321)
    fix("a.jsonl", "-o", "b.jsonl")
    assert (tmp_path / "b.jsonl").stat().st_gid == 4321

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "fchown", refuse)
    fix("a.jsonl", "-o", "outside/c.jsonl")
    assert modes(tmp_path / "outside") == {0o600}


@pytest.mark.parametrize("option", ["-o", "--edits", "--stats"])
@pytest.mark.parametrize("victim", ["keep", "link", f"model/{MANIFEST}", "file://{}/a.jsonl"])
def test_no_output_may_name_any_input(tmp_path, option, victim):
    make(tmp_path, "a.jsonl")
    (tmp_path / "link").symlink_to(write(tmp_path / "keep", "מילה".encode()))
    (tmp_path / "model").mkdir()
    shutil.copy(bundled_path() / MANIFEST, tmp_path / "model")
    options = "--format=jsonl", "--keep=keep", "--model=model", option, victim.format(tmp_path)
    assert "also an input" in refusal(tmp_path, "a.jsonl", *options)


@pytest.mark.parametrize("is_killed", [False, True])
def test_second_run_removes_only_a_dead_runs_draft(tmp_path, is_killed):
    with start("-o", "out/a.jsonl") as first:
        first.stdin.write(line())
        first.stdin.flush()
        while spaced(line()) not in tree(tmp_path).values():
            assert first.poll() is None
            time.sleep(0.01)
        if is_killed:
            first.kill()
            first.wait()
        fix(write(tmp_path / "a.jsonl", line("second")), "-o", "out/")
        assert len(tree(tmp_path / "out")) == (1 if is_killed else 2)
        first.communicate(timeout=PATIENCE)
    assert tree(tmp_path / "out") == {"a.jsonl": line("second" if is_killed else SPACED)}


@pytest.mark.parametrize("has_splits", [False, True])
def test_saved_data_set_opens_with_a_new_fingerprint(tmp_path, has_splits):
    import datasets

    def load(folder):
        loaded = datasets.load_from_disk(tmp_path / folder)
        return loaded["train"] if has_splits else loaded

    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(2))
    rows = datasets.Dataset.from_dict({"text": [GLUED, None] * 2, "label": [0, 1] * 2}, features)
    if has_splits:
        splits = datasets.DatasetDict(train=rows, test=rows.select([0]))
        splits.save_to_disk(tmp_path / "saved", num_shards={"train": 2})
    else:
        rows.save_to_disk(tmp_path / "saved", num_shards=2)
    saved = set(tree(tmp_path / "saved"))
    load("saved").map(lambda row: {"other": 1})  # leaves a cache file among the shards
    assert set(tree(tmp_path / "saved")) > saved

    for rank in range(2):
        fix("saved", "-o", "fixed", "--rank", rank, "--world-size", 2)
    assert set(tree(tmp_path / "fixed")) == saved
    assert load("fixed").to_dict() == {"text": [SPACED, None] * 2, "label": [0, 1] * 2}
    assert load("fixed").features == features
    fix("saved", "-o", "again")
    assert tree(tmp_path / "again") == tree(tmp_path / "fixed")
    fix("saved", "-o", "other", "--no-rules", "--format", "arrow")
    assert len({load(name)._fingerprint for name in ("saved", "fixed", "other")}) == 3


@pytest.mark.parametrize(
    ("state", "cause"),
    [({"_data_files": [{"filename": "b.arrow"}]}, "b.arrow: missing"), ([], "damaged")],
)
def test_damaged_saved_data_set(tmp_path, state, cause):
    make(tmp_path / "saved", "a.arrow dataset_info.json")
    write(tmp_path / "saved/state.json", json.dumps(state).encode())
    assert cause in refusal(tmp_path, "saved", "-o", "fixed")


def test_windows_hands_globs_over_unexpanded(monkeypatch):
    from hebspace_cli.cli import main

    seen = {}
    monkeypatch.setattr(main.cli, "main", lambda **options: seen.update(options))
    monkeypatch.setattr(logging, "getLogger", lambda name=None: logging.Logger("apart"))
    main.main()
    assert seen["windows_expand_args"] is False
