"""Test sets from whatever `--data` names: labelled pairs, clean text or a hub data set."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from hebspace_cli.errors import HebspaceError, first_line, require_extra
from hebspace_cli.gold.clean import read_paragraphs
from hebspace_cli.gold.corrupt import corrupt_all, usable_sentences
from hebspace_cli.gold.pairs import Pair, pair_of, read_pairs, read_rows
from hebspace_cli.runtime.hub import is_hub_id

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
        lines = islice(read_paragraphs([SAMPLE]), limit)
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
    named_json = {".json", ".jsonl"} & suffixes
    if not named_json and not next(read_paragraphs([name]), "").startswith("{"):
        return _corrupted(name, read_paragraphs([name]), limit, seed)
    _, first = next(read_rows(name), (0, None))
    if isinstance(first, dict) and "text" in first and "output" not in first:
        return _corrupted(name, _text_fields(name), limit, seed)
    return DataSet(name, read_pairs(name, limit))


def _corrupted(name: str, paragraphs: Iterable[str], limit: int | None, seed: int) -> DataSet:
    sentences = islice(usable_sentences(paragraphs), limit or CLEAN_SENTENCES)
    pairs = list(corrupt_all(sentences, seed=seed))
    if not pairs:
        raise HebspaceError(f"{name}: no Hebrew sentences; give UTF-8 text or labelled JSONL")
    return DataSet(f"{name}, corrupted with seed {seed}", pairs)


def _text_fields(path: str) -> Iterator[str]:
    for number, row in read_rows(path):
        if not isinstance(row, dict) or not isinstance(row.get("text"), str):
            raise HebspaceError(f"{path}, line {number}: no `text` string; mend or remove the row")
        yield row["text"]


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
