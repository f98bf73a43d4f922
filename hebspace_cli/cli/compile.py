"""`hebspace compile`, and compiling on several cores during a first run."""

import atexit
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, CompletedProcess, Popen, run

import click

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.machine import cache_dir, usable_cores

SAMPLE = 'הילדים הלכו לבית הספרואחר כך חזרו,[כאן](a.md) שלום , צה " ל'
# Each runs in a process of its own, since Numba compiles one function at a time.
PARTS = ("model", "guards")
# Each kernel is optimised whole at the end, so Numba's passes over its parts add only time.
QUICKER = {"NUMBA_OPT": "0"}


@click.command(short_help="Compile for this machine now, so that no later run waits.")
def command() -> None:
    """Compile for this machine now, so that no later run waits. Put it in a Dockerfile.

    \b
    Example: hebspace compile
    """
    from hebspace_cli.fixer import Fixer

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(usable_cores()) as pool:
        for done in pool.map(_run_quietly, _sample_runs(Path(scratch))):
            if done.returncode:
                raise HebspaceError(done.stderr.strip().splitlines()[-1].removeprefix("Error: "))
    Fixer().edits(SAMPLE)
    Fixer().fix(SAMPLE)
    click.echo(f"Compiled into {cache_dir()}.", err=True)


def _sample_runs(folder: Path) -> Iterator[list[str]]:
    """The arguments of commands that, between them, reach every format's kernels."""
    import pyarrow as pa
    from pyarrow import csv, feather, parquet

    table = pa.table({"text": [SAMPLE, None], "source": ["a", "b"]})
    parquet.write_table(table, folder / "a.parquet", use_dictionary=False)
    parquet.write_table(table, folder / "b.parquet")
    feather.write_feather(table, folder / "a.arrow")
    csv.write_csv(table, folder / "a.csv")
    (folder / "a.jsonl").write_text(json.dumps(table.to_pylist()[0]))
    (folder / "a.txt").write_text(SAMPLE, encoding="utf-8")
    for path in sorted(folder.iterdir()):
        given = [str(path), "--tidy", *([] if path.suffix == ".txt" else ["--by", "source"])]
        yield ["scan", *given]
        yield ["fix", *given, "--edits", f"{path}.log", "-o", str(folder / "fixed" / path.name)]


def _run_quietly(arguments: list[str]) -> CompletedProcess[str]:
    command = [sys.executable, "-m", "hebspace_cli", *arguments]
    return run(command, env=os.environ | QUICKER, capture_output=True, encoding="utf-8")


def compile_ahead() -> None:
    """Start on what this process will need later. It then finds that in the cache, or waits."""
    if usable_cores() == 1:
        return
    for part in PARTS:
        arguments = [sys.executable, "-m", __name__, part]
        helper = Popen(
            arguments, env=os.environ | QUICKER, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL
        )
        atexit.register(helper.kill)


def _run_part(part: str) -> None:
    import numpy as np

    from hebspace_cli.fixer import Fixer
    from hebspace_cli.lexicon.tables import look_up
    from hebspace_cli.text.batch import Texts
    from hebspace_cli.text.parsed import parse

    pipeline, data = Fixer().load(), np.frombuffer(SAMPLE.encode(), np.uint8)
    parsed = parse(Texts(data, np.array([0, len(data)])))
    look_up(pipeline.lexicon, parsed.words)
    first = np.zeros(1, np.int32)
    if part == "model":
        pipeline.scorer.score(parsed, first, 0.0)
    elif pipeline.guards:
        places = parsed.words.starts[1:2]
        pipeline.guards.forbid(pipeline.lexicon, parsed, places, first + 1, np.zeros(1, np.bool_))


if __name__ == "__main__":
    _run_part(sys.argv[1])
