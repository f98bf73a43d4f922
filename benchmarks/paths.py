"""Time every way into hebspace, each as a whole process, and print a Markdown table.

    python benchmarks/paths.py corpus.jsonl [--rows parquet,zstd] [--inputs FOLDER]

The corpus is JSONL with a `text` field; the other inputs are made from it. Speed is megabytes of
text, as UTF-8, a second, however the file spells it. Needs the `bench` and `datatrove` extras.
"""

import argparse
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SMALL_BYTES = 3_000_000
SHARDS = 1000
ROUNDS = 3  # on the whole corpus; the median counts
SENTENCE_END = re.compile(r"(?<=[.!?]) +|\n")
FIX = [sys.executable, "-m", "hebspace_cli", "fix"]
CHILD = [sys.executable, __file__, "--child"]


@dataclass(frozen=True)
class Row:
    title: str
    input: str  # a name in the folder of inputs
    options: tuple[str, ...] = ()
    child: str | None = None  # a function of this file to run, in place of the command
    piped: bool = False
    scans: bool = False
    large: bool = True  # whether it is fast enough for the whole corpus


EDITS = ("--edits", "edits.jsonl")
ROWS = {
    "jsonl": Row("JSONL", "plain.jsonl"),
    "edits": Row("JSONL, `--edits`", "plain.jsonl", EDITS),
    "report": Row("JSONL, `--report`", "plain.jsonl", ("--report", "report.html")),
    "tidy": Row("JSONL, `--tidy`", "plain.jsonl", ("--tidy",)),
    "one-worker": Row("JSONL, `--workers 1`", "plain.jsonl", ("--workers", "1")),
    "escaped": Row("ASCII-escaped JSONL", "escaped.jsonl"),
    "sentences": Row("One-sentence rows", "sentences.jsonl"),
    "parquet": Row("Parquet (zstd, 1,000 rows a group)", "groups.parquet"),
    "parquet-edits": Row("Parquet, `--edits`", "groups.parquet", EDITS),
    "one-group": Row("Parquet (zstd, one row group)", "one-group.parquet"),
    "arrow": Row("Arrow IPC", "plain.arrow"),
    "csv": Row("CSV", "plain.csv"),
    "text": Row("Plain text", "plain.txt"),
    "zstd": Row("zstd, in and out", "plain.jsonl.zst"),
    "gzip": Row("gzip, in and out", "plain.jsonl.gz"),
    "shards": Row("1,000 shards", "shards"),
    "shards-edits": Row("1,000 shards, `--edits`", "shards", EDITS),
    "pipe": Row("Through a pipe", "plain.jsonl", piped=True),
    "scan": Row("`scan --sample all`", "plain.jsonl", ("--sample", "all"), scans=True),
    "datatrove": Row("datatrove: read, fix, write; a task a core", "shards", child="run_datatrove"),
    "fix-many": Row("`Fixer.fix_many`, one core", "plain.jsonl", child="run_fix_many"),
    "fix-column": Row("`Fixer.fix_column`, every core", "plain.arrow", child="run_fix_column"),
    "fix": Row("`Fixer.fix` on each sentence", "sentences.jsonl", child="run_fix", large=False),
    "wordninja": Row("wordninja, one core", "plain.jsonl", child="run_wordninja", large=False),
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    printed: bytes


def measure(command: list, **options) -> Timing:
    """Keep this process small: a child's peak memory starts from its parent's."""
    options.setdefault("stdout", subprocess.PIPE)
    with tempfile.TemporaryFile() as messages:
        started = time.perf_counter()
        with subprocess.Popen(command, stderr=messages, **options) as process:
            printed = process.stdout.read() if process.stdout else b""
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            messages.seek(0)
            sys.exit(f"{command} failed:\n{messages.read().decode()}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6, printed)


def time_row(row: Row, folder: Path) -> Timing:
    source = folder / row.input
    # Outputs stay until the end: ext4 is slow to create files just after many were deleted.
    (folder / "outputs").mkdir(exist_ok=True)
    scratch = tempfile.mkdtemp(dir=folder / "outputs")
    if row.child:
        return measure([*CHILD, row.child, source], cwd=scratch)
    if row.scans:
        return measure([*FIX[:-1], "scan", source, *row.options], cwd=scratch)
    if row.piped:
        with subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as cat:
            return measure(FIX, stdin=cat.stdout, stdout=subprocess.DEVNULL)
    return measure([*FIX, source, "-o", row.input, *row.options], cwd=scratch)


def read_texts(path: str):
    with Path(path).open("rb") as lines:
        yield from (json.loads(line)["text"] for line in lines)


def make_inputs(corpus: str, place: str, most_bytes: str) -> None:
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet as pq

    def write(name: str, rows, escaped: bool = False) -> None:
        with (folder / name).open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row, ensure_ascii=escaped) + "\n" for row in rows)

    folder = Path(place)
    (folder / "shards").mkdir(parents=True, exist_ok=True)
    with Path(corpus).open("rb") as file:
        lines = file.readlines(int(most_bytes))
    rows, data = [json.loads(line) for line in lines], b"".join(lines)
    (folder / "plain.jsonl").write_bytes(data)
    (folder / "plain.jsonl.gz").write_bytes(gzip.compress(data, 1))
    (folder / "plain.jsonl.zst").write_bytes(pa.compress(data, "zstd", asbytes=True))
    (folder / "plain.txt").write_text("".join(row["text"] + "\n" for row in rows), "utf-8")
    write("escaped.jsonl", rows, escaped=True)
    sentences = (text for row in rows for text in SENTENCE_END.split(row["text"]) if text)
    write("sentences.jsonl", ({"id": id, "text": text} for id, text in enumerate(sentences)))
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, folder / "groups.parquet", 1000, compression="zstd")
    pq.write_table(table, folder / "one-group.parquet", len(rows), compression="zstd")
    with pa.ipc.new_file(folder / "plain.arrow", table.schema) as arrow:
        arrow.write_table(table, 1000)
    pyarrow.csv.write_csv(table, folder / "plain.csv")
    for index in range(SHARDS):
        (folder / f"shards/{index:04}.jsonl").write_bytes(b"".join(lines[index::SHARDS]))
    (folder / "text-bytes").write_text(str(sum(len(row["text"].encode()) for row in rows)))


def run_fix_many(path: str) -> None:
    from itertools import islice

    from hebspace_cli import Fixer

    fixer, texts = Fixer(), read_texts(path)
    while fixer.fix_many(islice(texts, 1000)):
        pass


def run_fix_column(path: str) -> None:
    import pyarrow as pa

    from hebspace_cli import Fixer
    from hebspace_cli.runtime.machine import usable_cores

    column = pa.ipc.open_file(pa.memory_map(path)).read_all()["text"]
    Fixer().fix_column(column, workers=usable_cores())


def _time_calls(fix, path: str) -> None:
    """Prints the seconds and the count of the calls alone, without loading."""
    texts = list(read_texts(path))
    fix(texts[0])
    started = time.perf_counter()
    for text in texts:
        fix(text)
    print(time.perf_counter() - started, len(texts))


def run_fix(path: str) -> None:
    from hebspace_cli import Fixer

    _time_calls(Fixer().fix, path)


def run_wordninja(path: str) -> None:
    from hebspace_cli.evaluation.bench.dictionaries import wordninja_fixer

    _time_calls(wordninja_fixer(), path)


def run_datatrove(path: str) -> None:
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    from hebspace_cli.runtime.machine import usable_cores
    from hebspace_cli.shards.datatrove_step import FixSpaces

    steps = [JsonlReader(path), FixSpaces(), JsonlWriter("out", compression=None)]
    LocalPipelineExecutor(steps, tasks=usable_cores(), logging_dir="logs").run()


def time_one_line() -> float:
    with tempfile.TemporaryFile() as line:
        line.write("הם הגיעו.הלילה והלכו לביתהספר\n".encode())
        runs = [measure(FIX, stdin=line) for _ in range(6) if line.seek(0) == 0]
    return sorted(run.seconds for run in runs[1:])[2]  # the first may compile


def time_first_run(small: Path, prebuilt: bool) -> float:
    with tempfile.TemporaryDirectory() as cache:
        command = [*FIX, small / "plain.jsonl"]
        settings = {"HEBSPACE_CACHE": cache, "HEBSPACE_PREBUILT": str(int(prebuilt))}
        return measure(command, env=os.environ | settings).seconds


def print_table(names: list[str], small: Path, large: Path) -> None:
    megabytes = {size: int((size / "text-bytes").read_text()) / 1e6 for size in (small, large)}
    one_line = time_one_line()
    results, notes = {}, [f"One line through a pipe: {one_line:.2f} s, the median of 5 runs."]
    installed, compiling = (time_first_run(small, prebuilt) for prebuilt in (True, False))
    notes.append(
        f"The first run after an install, on the small input: {installed:.2f} s; "
        f"{compiling:.0f} s where it has to compile."
    )
    names = list(dict.fromkeys(["jsonl", *names, "wordninja"]))
    runs: dict[str, list[Timing]] = {name: [] for name in names if ROWS[name].large}
    for _ in range(ROUNDS):  # in turns, so that a slow minute does not fall on one row
        for name, timings in runs.items():
            timings.append(time_row(ROWS[name], large))
    for name in names:
        row = ROWS[name]
        first = time_row(row, small)
        if row.large:
            last = sorted(runs[name], key=lambda timing: timing.seconds)[ROUNDS // 2]
            results[name] = first, last, megabytes[large] / last.seconds
        else:
            seconds, calls = map(float, first.printed.split())
            results[name] = first, first, megabytes[small] / seconds
            each = f"{1000 * seconds / calls:.2f} ms a call"
            notes.append(f"{row.title}: the rate is for the small input, less loading; {each}.")
    sizes = f"{megabytes[small]:,.0f} MB | {megabytes[large]:,.0f} MB"
    print(f"| Path | {sizes} | MB/s | Of JSONL | Times wordninja | Cores busy | Peak memory |")
    print("|---" + "|--:" * 7 + "|")
    for name, (first, last, rate) in results.items():
        seconds = f"{last.seconds:.1f} s" if ROWS[name].large else ""
        use = f"{last.cpu_seconds / last.seconds:.1f} | {last.peak_megabytes:.0f} MB"
        if name == "datatrove":  # its workers are not children of the process, so go uncounted
            use = " | "
        print(
            f"| {ROWS[name].title} | {first.seconds:.2f} s | {seconds} | {rate:.3g} "
            f"| {rate / results['jsonl'][2]:.0%} | {rate / results['wordninja'][2]:.1f} "
            f"| {use} |"
        )
    print("", *(f"- {note}" for note in notes), sep="\n")


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        return globals()[sys.argv[2]](*sys.argv[3:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--rows", default=",".join(ROWS), help="any of %(default)s; '' for none")
    parser.add_argument("--inputs", type=Path, help="keep the derived inputs here, and reuse them")
    given = parser.parse_args()
    names = [name for name in given.rows.split(",") if name]
    if unknown := set(names) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    folder = (given.inputs or Path(tempfile.mkdtemp())).resolve()
    try:
        for size, most_bytes in (("small", SMALL_BYTES), ("large", -1)):
            if not (folder / size / "text-bytes").exists():
                measure([*CHILD, "make_inputs", given.corpus, folder / size, str(most_bytes)])
        if names:
            print_table(names, folder / "small", folder / "large")
    finally:
        for scratch in folder.glob("*/outputs") if given.inputs else [folder]:
            shutil.rmtree(scratch)
    return None


if __name__ == "__main__":
    main()
