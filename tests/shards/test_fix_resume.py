import contextlib
import json
import os
import random
import shutil
import signal
import time
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shard_samples import GLUED, PATIENCE, corpus, fix, line, read_log, start, tree, write

from hebspace_cli import Fixer
from hebspace_cli.runtime.folder import MANIFEST, bundled_path
from hebspace_cli.shards.engine import logs
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.formats.line_source import LineSource

SUFFIXES = (".jsonl", ".jsonl.gz", ".jsonl.zst", ".txt", ".parquet")


def make_shards(folder, count, rows):
    for index in range(count):
        path = folder / f"part{index % 3}" / f"{index:02}{SUFFIXES[index % 5]}"
        write(path, corpus(rows, index) + b"bad\n" if ".jsonl" in path.name else GLUED.encode())
        if path.suffix == ".parquet":
            pq.write_table(pa.table({"text": [GLUED] * rows}), path, row_group_size=rows // 2)
    return folder


def arguments(source, place):
    described = ("--edits", "edits.jsonl"), ("--stats", "stats.json"), ("--report", "report.html")
    return source, "-o", place / "out", *(f"{option}={place / name}" for option, name in described)


def results(place):
    """The corpus and the logs, with anything else that was left among them."""
    return {name: data for name, data in tree(place).items() if ".out.hebspace/" not in name}


@pytest.fixture(scope="module")
def fifty(tmp_path_factory):
    """Fifty shards, and what one uninterrupted run makes of them."""
    folder = tmp_path_factory.mktemp("fifty")
    source = make_shards(folder / "in", 50, 300)
    fix(*arguments(source, folder / "whole"))
    assert len(results(folder / "whole")) == 53
    return source, results(folder / "whole")


def count_records(place):
    with contextlib.suppress(FileNotFoundError):
        return sum(path.suffix == ".record" for path in (place / ".out.hebspace").iterdir())
    return 0


def test_killed_twenty_times_and_resumed(fifty, tmp_path):
    source, whole = fifty
    rng, kills = random.Random(0), 0
    while kills < 20:
        wanted = min(50, count_records(tmp_path) + rng.randint(1, 3))
        with start(*arguments(source, tmp_path), stderr=None) as process:
            while count_records(tmp_path) < wanted and process.poll() is None:
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.005))
            process.kill()
        assert process.returncode in (0, -signal.SIGKILL)
        kills += process.returncode != 0
        for name, data in results(tmp_path).items():
            assert name.endswith(".partial") or data == whole[name]
        if count_records(tmp_path) == 50 or kills == 20:
            assert "0 failed" in fix(*arguments(source, tmp_path))
            assert results(tmp_path) == whole
            shutil.rmtree(tmp_path)


def test_four_ranks_at_once_equal_one_run(fifty, tmp_path):
    source, whole = fifty
    ranks = [start(*arguments(source, tmp_path), "--rank", i, "--world-size", 4) for i in range(4)]
    summaries = [rank.communicate(timeout=PATIENCE)[1].decode() for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0] * 4, summaries
    assert all("13 done" in summary or "12 done" in summary for summary in summaries)
    assert results(tmp_path) == whole


def test_slow_rank_does_not_replace_a_fuller_log(tmp_path, monkeypatch):
    run = partial(fix, *arguments(make_shards(tmp_path / "in", 4, 6), tmp_path), "--world-size", 2)
    publish = logs.LogFiles.publish

    def let_the_other_rank_finish_first(*given):
        monkeypatch.undo()
        run("--rank", 1)
        publish(*given)

    monkeypatch.setattr(logs.LogFiles, "publish", let_the_other_rank_finish_first)
    run("--rank", 0)
    assert json.loads((tmp_path / "stats.json").read_bytes())["unfinished_shards"] == []


def test_each_rank_can_keep_its_own_log(tmp_path):
    common = make_shards(tmp_path / "in", 3, 6), "-o", tmp_path / "out"
    for rank in range(4):
        fix(*common, "--rank", rank, "--world-size", 4, "--edits", tmp_path / "edits-{rank}")
    assert "3 already finished" in fix(*common, "--edits", tmp_path / "all")
    parts = [read_log(tmp_path / f"edits-{rank}") for rank in range(4)]
    assert [len(part) for part in parts] == [4, 4, 4, 0]
    assert [edit for part in parts for edit in part] == read_log(tmp_path / "all")


def rewrite(path):
    """With the same size, and an earlier time, as a restored backup has."""
    path.write_bytes(path.read_bytes().replace(b'"0-', b'"1-'))
    os.utime(path, (1e9, 1e9))


def tear(folder, suffix):
    os.truncate(min(folder.glob(f"*{suffix}")), 9)


CHANGES = {
    "nothing": (lambda place: None, [], 0),
    "workers": (lambda place: None, ["--workers=3"], 0),
    "input": (lambda place: rewrite(place / "in/part0/00.jsonl"), [], 1),
    "new input": (lambda place: write(place / "in/new.jsonl", line()), [], 1),
    "input removed": (lambda place: (place / "in/part0/00.jsonl").unlink(), [], 0),
    "output changed": (lambda place: rewrite(place / "out/part0/00.jsonl"), [], 1),
    "output removed": (lambda place: shutil.rmtree(place / "out"), [], 3),
    "record torn": (lambda place: tear(place / ".out.hebspace", ".record"), [], 1),
    "log torn": (lambda place: tear(place / ".out.hebspace", ".edits"), [], 1),
    "threshold": (lambda place: None, ["--threshold=0.6"], 3),
    "rules": (lambda place: None, ["--no-rules"], 3),
    "field": (lambda place: None, ["--field=id"], 3),
    "skipped rule": (lambda place: None, [f"--skip-rule={Fixer().edits(GLUED)[0].rule}"], 3),
    "protected pattern": (lambda place: None, ["--protect=הגיעו.."], 3),
    "tidy": (lambda place: None, ["--tidy"], 3),
    "groups": (lambda place: None, ["--by=id"], 3),
    "keep list": (lambda place: write(place / "keep", "מילה".encode()), ["--keep=keep"], 3),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_what_changed_is_done_again(tmp_path, monkeypatch, change):
    make, options, redone = CHANGES[change]
    monkeypatch.chdir(tmp_path)
    source = make_shards(tmp_path / "in", 3, 6)
    fix(*arguments(source, tmp_path))
    make(tmp_path)
    assert f": {redone} done" in fix(*arguments(source, tmp_path), *options)
    fix(*arguments(source, tmp_path / "fresh"), *options)
    assert results(tmp_path).items() >= results(tmp_path / "fresh").items()


def test_changed_model_is_noticed(tmp_path):
    model = shutil.copytree(bundled_path(), tmp_path / "model")
    run = partial(fix, make_shards(tmp_path / "in", 2, 6), "-o", tmp_path / "out", "--model", model)
    run()
    manifest = json.loads((model / MANIFEST).read_bytes())
    manifest["settings"]["name_penalty"] += 1
    (model / MANIFEST).write_text(json.dumps(manifest))
    assert "2 done" in run()


def test_another_device_does_not_start_over(tmp_path, monkeypatch):
    common = make_shards(tmp_path / "in", 2, 6), "-o", tmp_path / "out"
    fix(*common)
    describe = Fixer.describe
    monkeypatch.setattr(Fixer, "describe", lambda fixer: describe(fixer) | {"device": "cuda"})
    assert "2 already finished" in fix(*common)


def test_groups_survive_a_resume_and_fall_back_to_shards(tmp_path):
    source = make_shards(tmp_path / "in", 3, 6)
    fix(*arguments(source, tmp_path), "--by=id")
    first = results(tmp_path)
    assert "0 done" in fix(*arguments(source, tmp_path), "--by=id")
    assert results(tmp_path) == first
    assert "0 done" in fix(*arguments(source, tmp_path))
    fix(*arguments(source, tmp_path / "fresh"))
    assert results(tmp_path).items() >= results(tmp_path / "fresh").items()


CHANGED_INPUTS = {
    "shrinks": lambda path: os.truncate(path, len(corpus(30))),
    "grows": lambda path: path.write_bytes(path.read_bytes() + line()),
    "is rewritten": rewrite,
    "is removed": lambda path: path.unlink(),
}


@pytest.mark.parametrize("change", CHANGED_INPUTS)
def test_input_that_changes_while_it_is_read_fails(tmp_path, monkeypatch, change):
    moving = write(tmp_path / "in/a.jsonl", corpus(60))
    write(tmp_path / "in/b.jsonl", line())
    batches = LineSource.batches

    def change_it_meanwhile(source):
        monkeypatch.undo()
        CHANGED_INPUTS[change](moving)
        yield from batches(source)

    monkeypatch.setattr(LineSource, "batches", change_it_meanwhile)
    assert "a.jsonl: it changed during" in fix(tmp_path / "in", "-o", tmp_path / "out", ok=False)
    assert list(tree(tmp_path / "out")) == ["b.jsonl"]


def test_ranks_in_a_store_read_only_their_own_records_until_the_last(tmp_path, monkeypatch):
    source = make_shards(tmp_path / "in", 12, 6)
    write(source / "broken.jsonl", b"bad\n")
    common = source.as_uri(), "-o", (tmp_path / "out").as_uri(), "--stats", tmp_path / "stats"
    asked = []
    for name in ("look_up", "open_input"):
        real = getattr(storage, name)
        monkeypatch.setattr(storage, name, lambda n, real=real: asked.append(n) or real(n))
    for rank in range(4):
        asked.clear()
        fix(*common, "--rank", rank, "--world-size", 4, ok=rank != 0)
        shards = {name.rpartition("/")[2] for name in asked if "/part" in name}
        records = {name for name in asked if name.endswith(".record")}
        assert (len(shards), len(records)) == (3, {0: 4, 3: 13}.get(rank, 3))
    assert json.loads((tmp_path / "stats").read_bytes())["unfinished_shards"] == ["broken.jsonl"]


def test_log_asked_for_late_is_still_complete(tmp_path):
    common = make_shards(tmp_path / "in", 2, 6), "-o", tmp_path / "out"
    fix(*common)
    assert "0 done" in fix(*common, "--stats", tmp_path / "stats")
    assert "2 done" in fix(*common, "--edits", tmp_path / "edits")
    assert "2 done" in fix(*common, "--report", tmp_path / "report")
    assert json.loads((tmp_path / "stats").read_bytes())["inserted"] == 8
    assert len(read_log(tmp_path / "edits")) == 8


def test_failed_shard_is_listed_and_tried_again(tmp_path):
    source = make_shards(tmp_path / "in", 2, 6)
    (source / "broken.jsonl").symlink_to(tmp_path / "later")
    assert "broken.jsonl" in fix(*arguments(source, tmp_path), ok=False)
    assert json.loads((tmp_path / "stats.json").read_bytes())["unfinished_shards"] == [
        "broken.jsonl"
    ]
    write(tmp_path / "later", line())
    assert "1 done, 2 already finished" in fix(*arguments(source, tmp_path))


def test_records_can_go_elsewhere(tmp_path):
    common = make_shards(tmp_path / "in", 2, 6), "-o", tmp_path / "a/out"
    fix(*common, "--resume-dir", tmp_path / "records")
    assert "0 done" in fix(*common, "--resume-dir", tmp_path / "records")
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["out"]
