"""Pipes, signals, full disks and threads."""

import errno
import os
import pty
import resource
import select
import signal
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shard_samples import (
    GLUED,
    PATIENCE,
    SPACED,
    corpus,
    fix,
    line,
    spaced,
    start,
    tree,
    write,
)

from hebspace_cli import Fixer
from hebspace_cli.runtime import machine
from hebspace_cli.runtime.machine import usable_cores, usable_workers
from hebspace_cli.shards.engine import steps
from hebspace_cli.shards.engine.pool import OrderedPool
from hebspace_cli.shards.files import drafts
from hebspace_cli.shards.formats import line_source, stream
from hebspace_cli.text.batch import BATCH_BYTES


def send(process, data):
    process.stdin.write(data)
    process.stdin.flush()


@pytest.mark.parametrize(
    ("arguments", "data"),
    [([], b"\xef\xbb\xbf\n " + line(title=GLUED)), (["-"], f"{GLUED}\n".encode())],
    ids=["jsonl", "text"],
)
def test_slow_producer_gets_each_line_back_at_once(arguments, data):
    expected = spaced(data).replace(f'"title": "{SPACED}'.encode(), f'"title": "{GLUED}'.encode())
    with start(*arguments) as process:
        for _ in range(3):
            send(process, data)
            received = b""
            while len(received) < len(expected):
                assert select.select([process.stdout], [], [], PATIENCE)[0]
                received += os.read(process.stdout.fileno(), 9999) or pytest.fail("ended early")
            assert received == expected
        rest, summary = process.communicate(timeout=PATIENCE)
    assert (process.returncode, rest) == (0, b"")
    assert b"Inserted 3 spaces" in summary


def test_busy_pipe(hebspace):
    assert hebspace("fix", stdin=corpus(40_000)).stdout == spaced(corpus(40_000))


def test_json_after_text_stops_the_run_though_the_pipe_stays_open():
    with start() as process:
        send(process, f"{GLUED}\n".encode() + line())
        assert process.wait(PATIENCE) == 1
        assert b"line 2 is a JSON object; pass --format" in process.stderr.read()


def test_redirecting_onto_the_input_is_refused(tmp_path):
    source = write(tmp_path / "in.jsonl", line())
    with source.open("ab") as appending, source.open("rb") as reading:
        for process in (start(source, stdout=appending), start("-o", source, stdin=reading)):
            assert b"also an input" in process.communicate(timeout=PATIENCE)[1]
    assert source.read_bytes() == line()


@pytest.mark.parametrize("options", [[], ["--diff"]])
def test_head_stops_it_quietly(tmp_path, options):
    source = write(tmp_path / "in.jsonl", corpus(30_000))
    with start(source, *options, "--stats", tmp_path / "stats", start_new_session=True) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(PATIENCE) == -signal.SIGPIPE
        assert process.stderr.read() == b""
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert list(tree(tmp_path)) == ["in.jsonl"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_leaves_the_old_output(tmp_path, number):
    output = write(tmp_path / "out.jsonl", b"old")
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with start("-o", output, preexec_fn=listening) as process:
        send(process, line())
        while spaced(line()) not in tree(tmp_path).values():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(PATIENCE) == -number
        assert b"Traceback" not in process.stderr.read()
    assert tree(tmp_path) == {"out.jsonl": b"old"}


def test_write_that_the_system_refuses(tmp_path, hebspace):
    source = write(tmp_path / "in.jsonl", corpus(30_000))
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))
    done = hebspace("fix", source, "-o", tmp_path / "out.jsonl", ok=False, preexec_fn=limit)
    assert "out.jsonl: File too large" in done.stderr
    assert list(tree(tmp_path)) == ["in.jsonl"]


@pytest.mark.parametrize("call", ["write", "fsync"])
@pytest.mark.parametrize("suffix", [".jsonl.gz", ".parquet"])
def test_full_disk_ends_the_run(tmp_path, monkeypatch, call, suffix):
    for index in range(30):
        path = write(tmp_path / f"in/{index}{suffix}", corpus(100))
        if suffix == ".parquet":
            pq.write_table(pa.table({"text": [GLUED] * 100}), path, row_group_size=40)
    fix(tmp_path / "in", "-o", tmp_path / "whole")
    real, calls = getattr(os, call), iter(range(10**6))

    def fill_up(*given):
        if next(calls) >= 20:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(*given)

    with monkeypatch.context() as patch:
        patch.setattr(drafts.os, call, fill_up)
        message = fix(tmp_path / "in", "-o", tmp_path / "out", ok=False)
    assert message.count("No space left on device; free some space") == 1
    assert tree(tmp_path / "out").items() < tree(tmp_path / "whole").items()
    fix(tmp_path / "in", "-o", tmp_path / "out")
    assert tree(tmp_path / "out") == tree(tmp_path / "whole")


def test_dead_worker_fails_its_shard_alone(tmp_path, monkeypatch):
    write(tmp_path / "in/a.jsonl", corpus(300) + line("fatal") + corpus(3000))
    write(tmp_path / "in/b.jsonl", line())
    find = Fixer.find

    def find_or_die(fixer, texts):
        if "fatal" in texts.strings():
            raise MemoryError
        return find(fixer, texts)

    monkeypatch.setattr(line_source, "BATCH_BYTES", 1000)
    monkeypatch.setattr(Fixer, "find", find_or_die)
    assert "a.jsonl: MemoryError" in fix(tmp_path / "in", "-o", tmp_path / "out", ok=False)
    assert tree(tmp_path / "out") == {"b.jsonl": spaced(line())}


@pytest.mark.parametrize("shards", [1, 4])
def test_every_worker_is_busy_at_once(tmp_path, monkeypatch, shards):
    for index in range(shards):
        write(tmp_path / f"in/{index}.jsonl", line() * (4 // shards))
    together, find = threading.Barrier(4, timeout=PATIENCE), Fixer.find
    for module in (line_source, steps):
        monkeypatch.setattr(module, "BATCH_BYTES", len(line()))
    monkeypatch.setattr(Fixer, "find", lambda *given: (together.wait(), find(*given))[1])
    assert "Inserted 4 spaces" in fix(tmp_path / "in", "-o", tmp_path / "out", "--workers", 4)


def test_small_shards_share_a_call_and_keep_their_own_counts(tmp_path, monkeypatch):
    for index in range(8):
        write(tmp_path / f"in/{index}.jsonl", corpus(index))
    calls, find = [], Fixer.find
    monkeypatch.setattr(Fixer, "find", lambda *given: calls.append(given) or find(*given))

    def run(name):
        logs = (f"--{log}={tmp_path / name / log}" for log in ("edits", "stats"))
        fix(tmp_path / "in", "-o", tmp_path / name / "out", *logs, "--resume-dir", tmp_path / "r")
        return tree(tmp_path / name)

    together = run("together")
    assert len(calls) == 1
    monkeypatch.setattr(steps, "BATCH_BYTES", 1)
    assert run("apart") == together
    assert len(calls) == 1 + 7


def test_reading_stays_a_few_batches_ahead_of_writing():
    drawn = []

    def tasks():
        for index in range(200):
            drawn.append(index)
            yield partial(int, index), BATCH_BYTES

    with OrderedPool(tasks(), workers=2) as pool:
        for written, result in enumerate(pool):
            assert result == written
            assert len(drawn) - written <= 10
    assert len(drawn) == 200


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_workers_follow_affinity(hebspace):
    pin = partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    assert "1 worker." in hebspace("fix", stdin=line(), preexec_fn=pin).stderr


def test_workers_follow_the_quota(tmp_path):
    assert usable_cores(write(tmp_path / "cpu.max", b"50000 100000\n")) == 1
    assert usable_cores(write(tmp_path / "cpu.max", b"max 100000\n")) == usable_cores(
        tmp_path / "x"
    )


def test_workers_fit_the_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    for limit, workers in ((100 << 20, 1), (2 << 30, 14), (1 << 40, 64), ("max", 64)):
        assert usable_workers(write(tmp_path / "memory.max", f"{limit}\n".encode())) == workers
    assert usable_workers(tmp_path / "none") == 64


WATCH_IMPORTS = """
import os, sys
from hebspace_cli.cli.main import main

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print("telemetry off:", os.environ.get("ORT_DISABLE_TELEMETRY"))

sys.addaudithook(watch)
try:
    main()
finally:
    print("heavy:", sorted({"torch", "pandas", "pyarrow", "fsspec", "tqdm"} & set(sys.modules)))
"""


@pytest.mark.parametrize(("name", "heavy"), [("in.jsonl", []), ("in.parquet", ["pyarrow"])])
def test_telemetry_is_off_and_imports_are_few(tmp_path, name, heavy):
    source = write(tmp_path / name, corpus(3))
    if heavy:
        pq.write_table(pa.table({"text": [GLUED]}), source)
    command = [sys.executable, "-c", WATCH_IMPORTS, "fix", source, "-o", tmp_path / "out"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("ORT_")}
    printed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert printed.stdout.splitlines() == ["telemetry off: 1", f"heavy: {heavy}"]


def test_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with start(write(tmp_path / "in.jsonl", line()), stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reader:
            while chunk := reader.read(999):
                shown += chunk
        assert process.stdout.read() == spaced(line())
    assert b"0%|" in shown
    assert b"Inserted 1 space" in shown


def test_parquet_is_not_written_to_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda descriptor: descriptor == 1)
    assert "give -o FILE" in fix(write(tmp_path / "in.parquet", b""), ok=False)


def test_empty_non_blocking_pipe_is_not_taken_for_the_end():
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with (
        os.fdopen(reading, "rb", buffering=0) as pipe,
        os.fdopen(writing, "wb"),
        pytest.raises(BlockingIOError),
    ):
        list(stream.pipe_chunks(pipe))
