"""Peak memory and CPU time of `fix` on text columns whose sizes the footer does not tell.

    python benchmarks/parquet_memory.py corpus.jsonl [--rows views,repeated]

Each file is one row group, as pyarrow writes it by default, and is compared with the same texts as
a plain string column with no dictionary. The texts are cut from the corpus's `text` field.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from paths import FIX, measure, read_texts

ROWS = {
    "views": "`string_view`, 8,000 × 10 KB",
    "dictionary": "A dictionary of 30,000 distinct 2 KB texts",
    "large": "The same with 75,000",
    "late": "20,000 short rows, then 3,000 × 100 KB",
    "repeated": "Four 10 KB texts repeated over 50,000 rows",
    "categories": "Two 20 KB categories used 5,000 times, among 1,000 short ones",
}


def make(corpus: str, name: str, folder: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    source, draw = " ".join(read_texts(corpus)).encode(), random.Random(0)

    def texts(count: int, size: int) -> list[str]:
        starts = draw.sample(range(len(source) - size), count)
        return [source[start : start + size].decode(errors="ignore") for start in starts]

    column = {
        "views": lambda: pa.array(texts(8000, 10_000), pa.string_view()),
        "dictionary": lambda: pa.array(texts(30_000, 2000)).dictionary_encode(),
        "large": lambda: pa.array(texts(75_000, 2000)).dictionary_encode(),
        "late": lambda: pa.array(texts(20_000, 30) + texts(3000, 100_000)),
        "repeated": lambda: pa.array(texts(4, 10_000) * 12_500),
        "categories": lambda: pa.array(
            texts(1000, 30) + texts(2, 20_000) * 2500
        ).dictionary_encode(),
    }[name]()
    pq.write_table(pa.table({"text": column}), f"{folder}/shaped.parquet")
    plain = pa.table({"text": column.cast(pa.string())})
    pq.write_table(plain, f"{folder}/plain.parquet", use_dictionary=False)


def main() -> None:
    if sys.argv[1:2] == ["--make"]:  # in a child, to keep this process small
        return make(*sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--rows", default=",".join(ROWS), help="any of %(default)s")
    given = parser.parse_args()
    print("| Text column | Peak MB | As a plain column | CPU seconds | As a plain column |")
    print("|---|--:|--:|--:|--:|")
    for name in given.rows.split(","):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                [sys.executable, __file__, "--make", given.corpus, name, folder], check=True
            )
            shaped, plain = (
                measure([*FIX, Path(folder, file), "-o", Path(folder, f"fixed-{file}")])
                for file in ("shaped.parquet", "plain.parquet")
            )
        peaks = f"{shaped.peak_megabytes:.0f} | {plain.peak_megabytes:.0f}"
        print(
            f"| {ROWS[name]} | {peaks} | {shaped.cpu_seconds:.1f} | {plain.cpu_seconds:.1f} |",
            flush=True,
        )
    return None


if __name__ == "__main__":
    main()
