"""`hebspace compile`, which building the package runs too."""

import json
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import CompletedProcess, run

import click

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.machine import cache_dir, usable_cores

SAMPLE = 'הילדים הלכו לבית הספרואחר כך חזרו,[כאן](a.md) שלום , צה " ל'
CLOSE_CALLS = "הוא קנה ספרהדרכה ומכונתכביסה לביתהורים"  # which reach the char-BERT


@click.command(short_help="Compile for this machine now, so that no later run waits.")
def command() -> None:
    """Compile for this machine now, so that no later run waits.

    Installing from source does this already; a wheel built on another kind of machine needs it.

    \b
    Example: hebspace compile
    """
    from hebspace_cli.fixer import Fixer

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(usable_cores()) as pool:
        for done in pool.map(_run_quietly, _sample_runs(Path(scratch))):
            if done.returncode:
                raise HebspaceError(done.stderr.strip().splitlines()[-1].removeprefix("Error: "))
    Fixer().edits(SAMPLE)
    Fixer(threshold=0.999).fix(CLOSE_CALLS)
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
    return run(command, capture_output=True, encoding="utf-8")
