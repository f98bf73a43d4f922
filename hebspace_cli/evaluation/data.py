"""Test sets from whatever `--data` names: labelled pairs, clean text or a hub data set."""

import logging
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from hebspace_cli.errors import HebspaceError, first_line, require_extra
from hebspace_cli.gold.corrupt import corrupt_all, usable_sentences
from hebspace_cli.gold.pairs import Pair, pair_of
from hebspace_cli.runtime.hub import is_hub_id
from hebspace_cli.shards.corpus import read_lines, read_paragraphs
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.training.labelled import read_pairs, read_rows

SAMPLE = Path(__file__).with_name("sample.txt")
# In the sample, this stands where a space is missing.
SAMPLE_GAP = "|"
# The size of the paper's test set. Clean text can be a whole corpus, so it needs a default.
CLEAN_SENTENCES = 6000
DATA_FILE = re.compile(r"\.(jsonl?|txt|gz|zst|parquet|csv|tsv)$", re.IGNORECASE)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataSet:
    name: str
    pairs: list[Pair]


def load_data(source: str | Path | None, *, limit: int | None = None, seed: int = 0) -> DataSet:
    """The first `limit` rows. `None` is the bundled sample; `seed` drives any corruption."""
    if source is None:
        lines = islice(SAMPLE.read_text("utf-8").splitlines(), limit)
        pairs = [Pair(s.replace(SAMPLE_GAP, ""), s.replace(SAMPLE_GAP, " ")) for s in lines]
        return DataSet("bundled sample", pairs)
    name = str(source)
    if Path(name).is_dir() or (is_hub_id(name) and "/" in name and not DATA_FILE.search(name)):
        return DataSet(name, _hub_pairs(name, limit))
    suffixes = set(Path(name.lower()).suffixes)
    if suffixes & {".csv", ".tsv", ".parquet", ".xlsx"}:
        raise HebspaceError(
            f"{name}: tables are not read; save it as JSONL of `input` and `output`"
        )
    opening = next(filter(None, map(str.strip, read_lines(name))), "")
    if not {".json", ".jsonl"} & suffixes and not opening.startswith("{"):
        return _corrupted(name, "text", limit, seed)
    _, first = next(read_rows(name), (0, None))
    if isinstance(first, dict) and "text" in first and "output" not in first:
        return _corrupted(name, "jsonl", limit, seed)
    return DataSet(name, read_pairs(name, limit))


def _corrupted(name: str, format: str, limit: int | None, seed: int) -> DataSet:
    paragraphs = read_paragraphs([name], Reading(format=format))
    sentences = islice(usable_sentences(paragraphs), limit or CLEAN_SENTENCES)
    pairs = list(corrupt_all(sentences, seed=seed))
    if not pairs:
        raise HebspaceError(f"{name}: no Hebrew sentences; give UTF-8 text or labelled JSONL")
    return DataSet(f"{name}, corrupted with seed {seed}", pairs)


def _hub_pairs(name: str, limit: int | None) -> list[Pair]:
    pairs, unusable = [], 0
    for row in islice(_hub_rows(name), limit):
        try:
            pairs.append(pair_of(row))
        except ValueError:
            unusable += 1  # someone else's data, which the user cannot mend
    if not pairs:
        raise HebspaceError(f"{name}: no `output` is its `input` with spaces added; use other data")
    if unusable:
        log.warning("%s: left out %d rows that differ in more than added spaces", name, unusable)
    return pairs


def _hub_rows(name: str) -> Any:
    require_extra("train", "datasets")
    import datasets

    try:
        splits = datasets.load_dataset(name)
    except Exception as error:  # each reader and the HTTP client have their own classes
        raise HebspaceError(
            f"{name}: not a file, and cannot be loaded as a data set ({first_line(error)}); "
            "check the name and the network"
        ) from None
    split = "test" if "test" in splits else next(iter(splits))
    rows = splits[split]
    if not {"input", "output"} <= set(rows.column_names):
        raise HebspaceError(
            f"{name}: has the columns {', '.join(rows.column_names)}; "
            "save it as JSONL with `input` and `output`"
        )
    log.info("%s: split %s, %d rows", name, split, len(rows))
    return rows
