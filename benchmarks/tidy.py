"""Print the figures of docs/pdf.md, and removals to read: python benchmarks/tidy.py DATA [SEED].

DATA holds `eval/` and `text/`, as the bundled model's card describes them.
"""

import json
import random
import re
import sys
from collections import defaultdict
from pathlib import Path

from backports import zstd
from rule_samples import in_context, records

from hebspace_cli import Fixer
from hebspace_cli.text.batch import Texts

FIXER = Fixer(tidy=True)
DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")
COUNTED = {
    "after a letter": re.compile("[א-ת] +[,.:;?!]"),
    "and not before a digit or dot": re.compile(r"[א-ת] +[,.:;?!](?![\d.])"),
    "marks that start a line": re.compile("(?m)^ *[,.:;?!] ?[א-ת]"),
}
CLEAN = ("wiki-parashoot-pool", "knesset-plenary-speeches", "court-sentencing", "laws", "hebnli")
SAMPLE, CLEAN_LINES = 100, 1000


def report(name: str, pages: list[str], seed: str) -> None:
    fixed = FIXER.fix_many(pages)
    changed = sum(a != b for a, b in zip(fixed, FIXER.fix_many(fixed), strict=True))
    print(f"\n{name}: {len(pages):,} records, of which a second run changes {changed}")
    for label, pattern in COUNTED.items():
        sides = (DIRECTION_MARKS.sub("", "\n".join(side)) for side in (pages, fixed))
        print(f"{label}: " + " to ".join(f"{len(pattern.findall(side)):,}" for side in sides))
    texts = Texts.of(pages)
    edits = FIXER.find(texts)
    removals = [context for _, context in in_context(texts, edits.where(edits.removes))]
    print(f"{len(removals):,} removals")
    print(*random.Random(seed).sample(removals, SAMPLE), sep="\n")


def displace(line: str, rng: random.Random) -> str:
    """Move or double the space of half the stops, and pad half the brackets and quotations."""

    def stop(match: re.Match[str]) -> str:
        return rng.choice([match[0], match[0], f" {match[1]}", f" {match[0]}"])

    def pair(match: re.Match[str]) -> str:
        return rng.choice([match[0], f"{match[0][0]} {match[0][1:-1]} {match[0][-1]}"])

    line = re.sub(r"(?<=[^\s.,?!])([,.:;?!])( |$)", stop, line)
    return re.sub(r'\([^()]+\)|(?<= )"[^"]+"(?![א-ת])', pair, line)


def displaced(text: Path, seed: str) -> None:
    rng, lines = random.Random(seed), []
    for name in CLEAN:
        found = "\n".join(records(text / f"{name}.txt.zst")).splitlines()
        lines += rng.sample(found, CLEAN_LINES)
    clean = [
        line for line, fixed in zip(lines, FIXER.fix_many(lines), strict=True) if line == fixed
    ]
    pairs = [(line, moved) for line in clean if (moved := displace(line, rng)) != line]
    fixed = FIXER.fix_many(moved for _, moved in pairs)
    back = sum(line == result for (line, _), result in zip(pairs, fixed, strict=True))
    again = sum(a != b for a, b in zip(fixed, FIXER.fix_many(fixed), strict=True))
    print(f"\ndisplaced: {back:,} of {len(pairs):,} lines come back; a second run changes {again}")


def main(data: str, seed: str = "0") -> None:
    pages = defaultdict(list)
    with zstd.open(Path(data, "eval", "pdf-extracts.jsonl.zst"), "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            pages[row["extractor"]].append(row["text"])
    pages["comments-natural"] = list(records(Path(data, "eval", "comments-natural.jsonl")))
    for name, texts in pages.items():
        report(name, texts, seed)
    displaced(Path(data, "text"), seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
