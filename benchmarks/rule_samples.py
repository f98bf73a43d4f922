"""Count each rule's edits and draw some to read: python benchmarks/rule_samples.py DATA OUT [SEED].

DATA holds `eval/` and `text/`, as the bundled model's card describes them. A document of `text/`
is one record, as is a row's `input` in `eval/`. OUT gets every rule edit in context as JSONL;
the counts and 30 random edits of each rule are printed, with ¦ where the space goes.
Menus repeat, so edits with the same ten characters on each side count once.
"""

import json
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from backports import zstd

from hebspace_cli import Fixer
from hebspace_cli.edits import Edits
from hebspace_cli.spacing.splits import Splits
from hebspace_cli.text.batch import Texts

SAMPLE, CONTEXT_BYTES, BATCH = 30, 50, 200


class NoModel:
    """The rules' edits do not depend on the model, which takes most of the time."""

    device = "cpu"

    def score(self, *_: object) -> Splits:
        return Splits(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))


def records(path: Path) -> Iterator[str]:
    with (zstd.open if path.suffix == ".zst" else open)(path, "rt", encoding="utf-8") as file:
        if ".txt" in path.suffixes:
            yield from file.read().split("\n\n")
        else:
            yield from (row.get("input", row.get("text")) for row in map(json.loads, file))


def in_context(texts: Texts, edits: Edits) -> Iterator[tuple[str, str]]:
    """Each edit's rule and surroundings. A removed space shows as ␡."""
    rows = texts.rows_at(edits.positions)
    for at, row, rule, removes in zip(
        edits.positions, rows, edits.rules, edits.removes, strict=True
    ):
        before = texts.data[max(at - CONTEXT_BYTES, texts.offsets[row]) : at]
        after = texts.data[at + removes : min(at + CONTEXT_BYTES, texts.offsets[row + 1])]
        sides = (side.tobytes().decode(errors="ignore") for side in (before, after))
        yield edits.rule_names[rule] or "model", "¦␡"[int(removes)].join(sides).replace("\n", "⏎")


def main(data: str, out: str, seed: str = "0") -> None:
    pipeline = replace(Fixer().load(), scorer=NoModel())
    counts: Counter[str] = Counter()
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    with Path(out).open("w", encoding="utf-8") as log:
        for path in sorted([*Path(data, "text").iterdir(), *Path(data, "eval").iterdir()]):
            source, stream = path.name.partition(".")[0], records(path)
            while batch := list(islice(stream, BATCH)):
                texts = Texts.of(batch)
                for rule, context in in_context(texts, pipeline.find(texts)):
                    counts[rule] += 1
                    at = context.index("¦")
                    found[rule].setdefault(
                        context[max(at - 10, 0) : at + 10], f"{source}: {context}"
                    )
                    print(json.dumps([rule, source, context], ensure_ascii=False), file=log)
    for rule, edits in sorted(found.items()):
        print(f"\n{rule}: {counts[rule]:,} edits, {len(edits):,} distinct")
        print(*random.Random(seed).sample(list(edits.values()), min(SAMPLE, len(edits))), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
