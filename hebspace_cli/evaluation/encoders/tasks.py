"""Reading the benchmarks into train, validation and test examples."""

import csv
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from hebspace_cli.errors import HebspaceError
from hebspace_cli.evaluation.encoders.sources import locate
from hebspace_cli.shards.corpus import read_lines
from hebspace_cli.training.pretrained import digest

ENTITY_TASKS = ("bmc", "nemo")
SENTIMENTS = {"0": "positive", "1": "negative", "2": "neutral"}
TAG = re.compile(r"O|[BIES]-\w+")
# The same entities with half the labels, which a short run learns sooner. It is also the only
# scheme that Transformers' pipelines can group into entities.
BIO = {"B": "B", "S": "B", "I": "I", "E": "I", "O": "O"}
SPLIT_SEED = 42  # not the run's seed: every model and seed must see the same split


@dataclass(frozen=True)
class Example:
    """A sentence with a label for each word, or a comment as one piece with one label."""

    pieces: tuple[str, ...]
    labels: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join(self.pieces)


@dataclass(frozen=True)
class Task:
    name: str
    version: str  # a digest of its files
    train: Sequence[Example]
    validation: Sequence[Example]
    test: Sequence[Example]

    @property
    def tags_entities(self) -> bool:
        return self.name in ENTITY_TASKS

    @property
    def examples(self) -> list[Example]:
        return [*self.train, *self.validation, *self.test]

    @property
    def labels(self) -> list[str]:
        return sorted({label for example in self.examples for label in example.labels})


def load_task(name: str, data: Path | None) -> Task:
    files = locate(name, data)
    train, validation, test = map(read_tagged if name in ENTITY_TASKS else read_comments, files)
    if name == "smcd":
        # The paper splits it 72/8/20, where the repository has 70/10/20.
        pooled = train + validation
        random.Random(SPLIT_SEED).shuffle(pooled)
        held_out = max(1, round(len(pooled) / 10))
        train, validation = pooled[held_out:], pooled[:held_out]
    return Task(name, digest(files), train, validation, test)


def read_tagged(path: Path) -> list[Example]:
    """Lines of `word label`, with a blank line between sentences. A word may hold spaces."""
    sentences: list[list[tuple[str, str]]] = [[]]
    for number, line in enumerate(read_lines(path), 1):
        fields = line.strip().rsplit(maxsplit=1)
        if not fields:
            sentences.append([])
        elif len(fields) == 2 and TAG.fullmatch(fields[1]):
            word, tag = fields
            sentences[-1].append((word, BIO[tag[0]] + tag[1:]))
        else:
            raise HebspaceError(f"{path}, line {number}: expected a word and its BIOES label")
    return _some(path, [Example(*zip(*rows, strict=True)) for rows in sentences if rows])


def read_comments(path: Path) -> list[Example]:
    """Tab-separated `comment` and `label` columns, quoted as in CSV."""
    lines = dropwhile(str.isspace, (f"{line}\n" for line in read_lines(path)))
    rows = csv.DictReader(lines, delimiter="\t", strict=True)
    examples = []
    try:
        for row in rows:
            if any(row.values()):
                examples.append(Example((row["comment"].strip(),), (SENTIMENTS[row["label"]],)))
    except (KeyError, AttributeError, csv.Error):
        raise HebspaceError(
            f"{path}, line {rows.line_num}: expected tab-separated columns named comment and "
            "label, and a label of 0, 1 or 2"
        ) from None
    return _some(path, examples)


def _some(path: Path, examples: list[Example]) -> list[Example]:
    if not examples:
        raise HebspaceError(f"{path}: holds no examples; check --data, or leave it out")
    return examples
