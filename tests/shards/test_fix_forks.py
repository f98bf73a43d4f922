"""Large runs use several processes. Nothing that users see may show it."""

import errno
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner
from shard_samples import GLUED, PATIENCE, corpus, fix, line, spaced, start, tree, write

from hebspace_cli import Fixer
from hebspace_cli.cli.main import cli
from hebspace_cli.shards.engine import finders, forks, steps
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.steps import Job
from hebspace_cli.shards.engine.teams import count_teams
from hebspace_cli.shards.files import drafts
from hebspace_cli.shards.files.storage import Stamp
from hebspace_cli.shards.formats import line_source
from hebspace_cli.shards.review import tally

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork"),  # the test runner's threads
]


@pytest.fixture
def forked(monkeypatch):
    """The processes that this one starts. A few kilobytes are enough to get them."""
    started, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: started.append(fork()) or started[-1])
    monkeypatch.setattr(finders, "BYTES_PER_PROCESS", 1000)
    monkeypatch.setattr(line_source, "BATCH_BYTES", 1500)
    yield started
    assert not any(map(is_running, started))


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def make_shards(folder, count, rows=30):
    for index in range(count):
        write(folder / f"{index:03}.jsonl{'.gz' * (index % 2)}", corpus(rows + index, index))
    return folder


def everything(source, place, *options, ok=True):
    logs = (f"--{name}={place / name}" for name in ("edits", "stats", "report"))
    said = fix(source, "-o", place / "out", *logs, "--resume-dir", f"{place}.r", *options, ok=ok)
    return tree(place), sorted(
        line.rpartition(" MB of text")[0] or line for line in said.split("\n")
    )


@pytest.mark.parametrize(
    ("shards", "workers", "processes"),
    [(3, 5, 5), (70, 2, 2), (100, 3, 3), (12, 16, 2)],
    ids=["finders", "two teams", "three teams", "teams with finders"],
)
@pytest.mark.parametrize("options", [[], ["--tidy", "--by=id"]])
def test_files_and_messages_are_those_of_one_worker(
    tmp_path, forked, shards, workers, processes, options
):
    source = make_shards(tmp_path / "in", shards, 300 // shards)
    write(source / "bad-row.jsonl", line() + b"bad\n" + line("שלום , עולם"))
    write(source / "cut.jsonl.gz", line()).write_bytes(b"\x1f\x8b\x08")
    alone = everything(source, tmp_path / "alone", "--workers=1", *options, ok=False)
    assert not forked
    spread = everything(source, tmp_path / "spread", f"--workers={workers}", *options, ok=False)
    assert len(forked) == processes
    assert spread == alone
    assert f"0 done, {shards + 1} already finished" in "".join(
        everything(source, tmp_path / "spread", *options, ok=False)[1]
    )


@pytest.mark.parametrize("output", ["out.jsonl", "out.jsonl.gz", "out.jsonl.zst", "out.jsonl.xz"])
@pytest.mark.parametrize("log", [None, "--edits=edits.gz", "--report=page"])
def test_where_batches_end_shows_in_no_file(tmp_path, monkeypatch, forked, output, log):
    """A compressor starts anew at each batch, and a report cuts its lists between batches."""
    monkeypatch.setattr(tally, "FREQUENT_KEPT", 2)
    rows = (line(f"הם הגיעו {row**2 % 97},הלילה.אל העיר") for row in range(600))
    source = write(tmp_path / "in.jsonl", b"".join(rows))
    for workers in ("1", "5"):
        (tmp_path / workers).mkdir()
        monkeypatch.chdir(tmp_path / workers)
        fix(source, "-o", output, "--workers", workers, *filter(None, [log]))
    assert len(forked) == 5
    assert tree(tmp_path / "1") == tree(tmp_path / "5")


def test_the_model_runs_elsewhere_except_on_a_very_long_record(tmp_path, monkeypatch, forked):
    data = corpus(300) + line(f"{GLUED}\n" * 500) + corpus(300)
    here, find = [], Fixer.find
    monkeypatch.setattr(Fixer, "find", lambda *given: here.append(given[1]) or find(*given))
    monkeypatch.setattr(finders, "LARGEST_SENT", 20_000)
    monkeypatch.setattr(steps, "BATCH_BYTES", 1500)
    fix(write(tmp_path / "in.jsonl", data), "-o", tmp_path / "out.jsonl", "--workers=5")
    assert (tmp_path / "out.jsonl").read_bytes() == spaced(data)
    assert [len(texts.data) > 20_000 for texts in here] == [True]


def test_scan_of_every_row(tmp_path, forked):
    source = str(make_shards(tmp_path / "in", 3, 100))
    alone, spread = (
        CliRunner().invoke(cli, ["scan", source, "--sample=all", "--json", f"--workers={count}"])
        for count in (1, 5)
    )
    assert (spread.exit_code, spread.stdout, len(forked)) == (0, alone.stdout, 5)


def on_text(monkeypatch, text, action):
    find = Fixer.find
    monkeypatch.setattr(
        Fixer, "find", lambda *given: action() if text in given[1].strings() else find(*given)
    )


def run_out_of_memory():
    raise MemoryError


@pytest.mark.parametrize(("shards", "workers"), [(3, 5), (70, 2)], ids=["finders", "teams"])
def test_an_error_fails_one_shard_and_a_kill_ends_the_run(
    tmp_path, monkeypatch, forked, shards, workers
):
    source, ours = make_shards(tmp_path / "in", shards, 60), os.getpid()
    fix(source, "-o", tmp_path / "whole", "--workers=1")
    write(source / "001-fatal.jsonl", line("fatal"))
    run = partial(fix, source, f"--workers={workers}", ok=False)
    with monkeypatch.context() as patch:
        on_text(patch, "fatal", run_out_of_memory)
        assert "001-fatal.jsonl: MemoryError" in run("-o", tmp_path / "out")
    assert tree(tmp_path / "out") == tree(tmp_path / "whole")
    with monkeypatch.context() as patch:
        on_text(patch, "fatal", lambda: os.getpid() == ours or os.kill(os.getpid(), signal.SIGKILL))
        (message,) = run("-o", tmp_path / "killed").splitlines()
    assert "a worker process was killed" in message
    assert tree(tmp_path / "killed").items() <= tree(tmp_path / "whole").items()


def test_a_full_disk_stops_every_team(tmp_path, monkeypatch, forked):
    source = make_shards(tmp_path / "in", 70)
    real, calls = os.fsync, iter(range(10**6))

    def fill_up(descriptor):
        if next(calls) >= 5:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    monkeypatch.setattr(drafts.os, "fsync", fill_up)
    (message,) = fix(source, "-o", tmp_path / "out", "--workers=2", ok=False).splitlines()
    assert "No space left on device" in message
    assert len(forked) == 2
    assert not any(name.endswith(".partial") for name in tree(tmp_path / "out"))


def test_a_team_that_cannot_clean_up_leaves_no_draft(tmp_path, monkeypatch, forked):
    """As when it is killed, or told to stop while it is already removing them."""
    ours = os.getpid()

    def die(_descriptor):
        assert os.getpid() != ours
        os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(drafts.os, "fsync", die)
    arguments = make_shards(tmp_path / "in", 70), "-o", tmp_path / "out", "--workers=2"
    assert "was killed" in fix(*arguments, "--edits", tmp_path / "edits", ok=False)
    assert not tree(tmp_path / "out")
    assert not tree(tmp_path / ".out.hebspace")


def test_a_fork_that_the_system_refuses(tmp_path, monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))

    monkeypatch.setattr(forks.os, "fork", refuse)
    source = make_shards(tmp_path / "in", 70)
    assert "pass fewer --workers" in fix(source, "-o", tmp_path / "out", "--workers=2", ok=False)


def test_a_launcher_that_ignores_its_children(tmp_path, hebspace):
    ignoring = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
    arguments = make_shards(tmp_path / "in", 70), "-o", tmp_path / "out", "--workers=2"
    assert "70 done" in hebspace("fix", *arguments, preexec_fn=ignoring).stderr


@pytest.mark.parametrize("whole_group", [False, True], ids=["process", "group"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_a_signal(tmp_path, number, whole_group):
    slow = line("הילדיםהלכולביתהספרבבוקר" * 200) * 10
    for index in range(200):
        write(tmp_path / f"in/{index}.jsonl", slow)
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    arguments = tmp_path / "in", "-o", tmp_path / "out", "--workers=3"
    with start(*arguments, start_new_session=True, preexec_fn=listening) as process:
        while not any((tmp_path / "out").glob("*.jsonl")):
            assert process.poll() is None
            time.sleep(0.005)
        teams = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        (os.killpg if whole_group else os.kill)(process.pid, number)
        said = process.communicate(timeout=PATIENCE)[1]  # until every team has closed the pipe
    assert (process.returncode, len(teams)) == (-number, 3)
    left = tree(tmp_path / "out")
    assert len(left) < 200
    assert len({data for name, data in left.items() if name.endswith(".jsonl")}) == 1
    if number != signal.SIGKILL:
        assert said.count(b"\n") == said.count(b"Interrupted") == 1
        assert not any(map(is_running, teams))
        assert all(name.endswith(".jsonl") for name in left)


@pytest.mark.parametrize(
    ("megabytes", "workers", "teams"),
    [
        ([], 64, 1),
        ([0] * 100, 2, 1),
        ([0.1] * 40, 2, 1),
        ([0.1] * 1000, 2, 2),
        ([0.1] * 1000 + [500], 2, 1),
        ([1000] * 100, 8, 1),
        ([1000] * 100, 64, 8),
        ([1000] * 6, 64, 3),
    ],
)
def test_no_team_is_left_with_far_more_than_its_share(megabytes, workers, teams):
    stamps = (Stamp(int(size * 1e6), "") for size in megabytes)
    assert count_teams([Job(Shard("a", "a", "b", "jsonl", s)) for s in stamps], workers) == teams
