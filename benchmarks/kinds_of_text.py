"""`Fixer.fix_many` on one core, beside wordninja: python benchmarks/kinds_of_text.py DATA.

DATA holds `eval/`. No model has seen these texts. Each rate is the best of three, after loading.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from hebspace_cli import Fixer
from hebspace_cli.evaluation.bench.dictionaries import wordninja_fixer
from hebspace_cli.gold.corrupt import REMOVABLE_SPACE
from hebspace_cli.training.labelled import read_pairs


def rate(fix_many: Callable[[list[str]], object], texts: list[str]) -> float:
    def seconds() -> float:
        started = time.perf_counter()
        fix_many(texts)
        return time.perf_counter() - started

    return sum(len(text.encode()) for text in texts) / 1e6 / min(seconds() for _ in range(3))


def main(data: str) -> None:
    names = ("mixed-natural", "web-natural", "web-dense")
    sets = {name: read_pairs(next(Path(data).glob(f"eval/{name}.*"))) for name in names}
    kinds = {name: [pair.input for pair in pairs] for name, pairs in sets.items()}
    kinds["no-spaces"] = [REMOVABLE_SPACE.sub("", pair.output) for pair in sets["web-dense"]]
    fixer, wordninja = Fixer(), wordninja_fixer()
    print("| Text | MB/s | wordninja | Times |\n|---|--:|--:|--:|")
    for name, texts in kinds.items():
        ours = rate(fixer.fix_many, texts)
        theirs = rate(lambda some: list(map(wordninja, some)), texts[::3])
        print(f"| {name} | {ours:.3g} | {theirs:.2f} | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
