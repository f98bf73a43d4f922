"""Python strings on their way to the kernels and back."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from numbers import Real
from operator import getitem
from typing import Any

import numpy as np

from hebspace_cli.columns.spans import ROW_BYTES, Each, Find
from hebspace_cli.edits import Edits
from hebspace_cli.text.batch import BATCH_BYTES, Texts

BATCH_CHARACTERS = BATCH_BYTES // 2  # a Hebrew letter takes two bytes


def fix_strings(texts: Iterable[Any], find: Find, each: Each = map) -> list[Any]:
    def fix(given: tuple[list[Any], Texts]) -> list[Any]:
        batch, encoded = given
        for index, text in changed(batch, encoded, find(encoded)).items():
            batch[index] = text
        return batch

    return list(chain.from_iterable(each(fix, batches(texts))))


def batches(texts: Iterable[Any]) -> Iterator[tuple[list[Any], Texts]]:
    """Lists of strings, with `None` for each missing value, and the same encoded."""
    if isinstance(texts, str):
        raise TypeError("texts takes several strings; put a single one in a list")
    batch: list[str | None] = []
    size = 0
    for text in texts:
        if type(text) is not str:
            text = _plain(text)
        batch.append(text)
        size += len(text or "") + ROW_BYTES
        if size >= BATCH_CHARACTERS:
            yield batch, Texts.of([text or "" for text in batch])
            batch, size = [], 0
    if batch:
        yield batch, Texts.of([text or "" for text in batch])


def _plain(value: Any) -> str | None:
    if isinstance(value, str):
        return str.__str__(value)
    pandas = sys.modules.get("pandas")
    marks = (None, pandas.NA, pandas.NaT) if pandas else (None,)
    if any(value is mark for mark in marks) or (isinstance(value, Real) and value != value):
        return None
    raise TypeError(f"a text must be a str or None, not {type(value).__name__}")


def changed(strings: list[str], texts: Texts, edits: Edits) -> dict[int, str]:
    """The strings that `edits` change, by index. Slicing is far cheaper than decoding anew."""
    splices = edits.splices
    if not len(splices.starts):
        return {}
    rows, cuts = texts.rows_at(splices.starts), texts.characters_before(splices.starts)
    removes = splices.ends > splices.starts
    rests, opens = cuts + removes, np.diff(rows, prepend=-1) != 0
    # What lies before each cut, then what replaces the cut. A Python loop would take far longer.
    spans = map(slice, np.where(opens, 0, np.roll(rests, 1)).tolist(), cuts.tolist())
    parts = [" "] * (2 * len(cuts))
    parts[::2] = map(getitem, map(strings.__getitem__, rows.tolist()), spans)
    for index in np.flatnonzero(removes).tolist():
        parts[2 * index + 1] = ""
    (firsts,) = opens.nonzero()
    ends = np.append(firsts[1:], len(rows))
    columns = rows[firsts], 2 * firsts, 2 * ends, rests[ends - 1]
    return {
        row: "".join([*parts[first:end], strings[row][rest:]])
        for row, first, end, rest in zip(*(column.tolist() for column in columns), strict=True)
    }
