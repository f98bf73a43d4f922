"""Show that `hebspace fix` has flat memory and linear time. Prints two Markdown tables.

    python benchmarks/scaling.py corpus.jsonl [--only memory|time]

Memory is measured on the corpus and on ten copies of it, which takes 40 times its size on disk.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from paths import FIX, measure, read_texts

COPIES = 10
RECORDS = {"One record": (5, 50), "One record with no spaces": (1, 10)}  # megabytes


def make_inputs(corpus: str, folder: Path, only: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = list(read_texts(corpus))
    for copies in (1, COPIES) if only != "time" else ():
        with (folder / f"{copies}.jsonl").open("wb") as file:
            for _ in range(copies):
                with Path(corpus).open("rb") as source:
                    shutil.copyfileobj(source, file)
        table = pa.concat_tables([pa.table({"id": range(len(texts)), "text": texts})] * copies)
        pq.write_table(table, folder / f"{copies}.parquet", len(table), compression="zstd")
    text = "\n".join(texts)
    versions = text, re.sub("[^א-ת]", "", text[:10_000_000])
    for (title, sizes), version in zip(RECORDS.items(), versions, strict=True):
        for size in sizes:
            cut = version.encode()[: size * 1_000_000].decode(errors="ignore")
            record = json.dumps({"text": cut}, ensure_ascii=False)
            (folder / f"{title} {size}.jsonl").write_text(record, "utf-8")


def fix(path: Path):
    output = path.with_stem("out")
    timing = measure([*FIX, path, "-o", output])
    output.unlink()
    return timing


def print_memory(folder: Path) -> None:
    size = (folder / "1.jsonl").stat().st_size / 1e6
    print(f"| Peak memory | {size:,.0f} MB | {COPIES * size:,.0f} MB | Growth |")
    print("|---|--:|--:|--:|")
    for title, suffix in (("JSONL", "jsonl"), ("Parquet, one row group", "parquet")):
        once, many = (fix(folder / f"{copies}.{suffix}") for copies in (1, COPIES))
        print(
            f"| {title} | {once.peak_megabytes:.0f} MB | {many.peak_megabytes:.0f} MB "
            f"| {many.peak_megabytes / once.peak_megabytes - 1:.0%} |"
        )
    print()


def print_time(folder: Path) -> None:
    print("| Input | Size | CPU time | Peak memory |\n|---|--:|--:|--:|")
    for title, sizes in RECORDS.items():
        for size in sizes:
            run = fix(folder / f"{title} {size}.jsonl")
            print(
                f"| {title} | {size} MB | {run.cpu_seconds:.1f} s | {run.peak_megabytes:.0f} MB |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--only", choices=["memory", "time", "both"], default="both")
    parser.add_argument("--make-inputs", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.make_inputs:
        make_inputs(given.corpus, given.make_inputs, given.only)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure([sys.executable, __file__, *sys.argv[1:], "--make-inputs", folder])
        for path in folder.glob("1.*") if given.only != "time" else folder.glob("* 5.jsonl"):
            fix(path)  # compiles, if need be
        if given.only != "time":
            print_memory(folder)
        if given.only != "memory":
            print_time(folder)


if __name__ == "__main__":
    main()
