"""Training text as symbols, cut into folds.

The networks learn on each fold with a lexicon counted on the others. Otherwise they would never
meet an unknown word that is right.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
from tqdm import tqdm

from hebspace_cli.shards.corpus import find_shards, numbered_paragraphs, read_lines
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.text.batch import Bytes, Ints, Texts
from hebspace_cli.text.symbols import read_symbols
from hebspace_cli.training.bundled.recipe import LIST_FLAGS, Recipe, TextUse

NO_FOLD = -1
# If the recipe holds nothing out, each file's last lines are: one in so many, and at most so many.
HELD_OUT_EVERY, MOST_HELD_OUT = 25, 2000


@dataclass(frozen=True)
class Part:
    codes: Bytes  # an EDGE after each line
    weight: float
    fold: int = NO_FOLD
    passes: float = 0.0
    flag: int = 0
    glue: float = 1.0
    is_list: bool = False


@dataclass(frozen=True)
class Corpus:
    sources: list[str]
    parts: list[Part]
    held_out: list[str]  # documents


def encode(lines: Iterable[str]) -> Bytes:
    return read_symbols(Texts.of(lines)).codes.copy()


def read_corpus(inputs: Sequence[str], reading: Reading, recipe: Recipe) -> Corpus:
    corpus = Corpus([], [], [])
    count = recipe.settings.folds
    for entries in recipe.lists:
        lines = [entry for row in read_lines(entries.path) if (entry := row.split("\t")[0].strip())]
        # Entries that become examples are dealt among the folds, as text is.
        for fold in range(count) if entries.passes else [NO_FOLD]:
            codes = encode(lines[fold::count] if entries.passes else lines)
            flag = LIST_FLAGS[entries.role]
            corpus.parts.append(
                Part(codes, entries.weight, fold, entries.passes, flag, is_list=True)
            )
    recipe_holds_out = any(use.hold_out_every for use in recipe.texts)
    for shard in tqdm(find_shards(inputs, reading), desc="reading", unit="file"):
        corpus.sources.append(shard.source)
        if not (use := recipe.use_of(shard.source)).weight:
            continue
        kept: dict[str, None] = {}  # boilerplate would swell the counts, and leak across folds
        for is_held_out, document in documents_of(shard, reading, use):
            if is_held_out:
                corpus.held_out.append("\n".join(document))
            else:
                kept |= dict.fromkeys(document)
        lines = list(kept)
        if not recipe_holds_out:
            cut = len(lines) - min(len(lines) // HELD_OUT_EVERY, MOST_HELD_OUT)
            lines, corpus.held_out[:0] = lines[:cut], lines[cut:]
        folds = range(count) if use.fold == NO_FOLD else [use.fold]
        for block, fold in enumerate(folds):
            start, end = (len(lines) * edge // len(folds) for edge in (block, block + 1))
            codes = encode(lines[start:end])
            corpus.parts.append(Part(codes, use.weight, fold, use.passes, glue=use.glue))
    return corpus


def documents_of(shard: Shard, reading: Reading, use: TextUse) -> Iterator[tuple[bool, list[str]]]:
    """Whether the recipe keeps each document for validation, and its paragraphs."""
    documents = groupby(numbered_paragraphs(shard, reading), itemgetter(0))
    for number, (_, lines) in enumerate(documents, 1):
        is_held_out = use.hold_out_every > 0 and number % use.hold_out_every == 0
        yield is_held_out, [line for _, line in lines]


def gather(values: np.ndarray, starts: Ints, lengths: Ints) -> np.ndarray:
    """The given ranges of `values`, end to end."""
    return values[spread(starts, lengths)]


def spread(starts: Ints, lengths: Ints) -> Ints:
    """Every index in the ranges."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
