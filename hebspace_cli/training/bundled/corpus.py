"""Training text as symbols, cut into folds.

The networks learn on each fold with a lexicon counted on the others. Otherwise they would never
meet an unknown word that is right.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hebspace_cli.gold.clean import read_documents, read_paragraphs
from hebspace_cli.text.batch import Bytes, Ints, Texts
from hebspace_cli.text.symbols import read_symbols
from hebspace_cli.training.bundled.recipe import LIST_FLAGS, Recipe, TextUse

NO_FOLD = -1


@dataclass(frozen=True)
class Part:
    codes: Bytes  # an EDGE after each line
    weight: float
    fold: int = NO_FOLD
    passes: float = 0.0
    flag: int = 0


def encode(lines: Iterable[str]) -> Bytes:
    return read_symbols(Texts.of(lines)).codes.copy()


def read_parts(paths: Sequence[Path], recipe: Recipe) -> Iterator[Part]:
    for entries in recipe.lists:
        rows = read_paragraphs([entries.path])
        codes = encode(row.partition("\t")[0] for row in rows)
        yield Part(codes, entries.weight, flag=LIST_FLAGS[entries.role])
    for path in paths:
        use = recipe.use_of(path)
        if not use.weight:
            continue
        kept = _documents(path, use, held_out=False)
        # Boilerplate would otherwise swell the counts, and leak across folds.
        lines = list(dict.fromkeys(line for document in kept for line in document))
        folds = range(recipe.settings.folds) if use.fold == NO_FOLD else [use.fold]
        for block, fold in enumerate(folds):
            start, end = (len(lines) * edge // len(folds) for edge in (block, block + 1))
            yield Part(encode(lines[start:end]), use.weight, fold, use.passes)


def read_held_out(paths: Sequence[Path], recipe: Recipe) -> list[str]:
    """The documents that the recipe keeps for validation."""
    uses = ((path, recipe.use_of(path)) for path in paths)
    chosen = (_documents(path, use, held_out=True) for path, use in uses if use.hold_out_every)
    return ["\n".join(document) for documents in chosen for document in documents]


def _documents(path: Path, use: TextUse, *, held_out: bool) -> Iterator[list[str]]:
    for number, document in enumerate(read_documents([path]), 1):
        if held_out == bool(use.hold_out_every and number % use.hold_out_every == 0):
            yield document


def gather(codes: Bytes, starts: Ints, lengths: Ints) -> Bytes:
    """The given ranges of `codes`, end to end."""
    ends = np.cumsum(lengths)
    return codes[np.repeat(starts - (ends - lengths), lengths) + np.arange(lengths.sum())]
