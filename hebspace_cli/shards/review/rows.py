"""What is known of each row of a batch, and the groups that the rows fall in."""

import re
from typing import NamedTuple

import numpy as np

from hebspace_cli.edits import MODEL, SOURCES
from hebspace_cli.shards.formats.batches import BLANK, NOT_UTF8
from hebspace_cli.shards.review.changes import BatchEdits
from hebspace_cli.shards.review.encodings import garbled_texts
from hebspace_cli.shards.review.tally import Group
from hebspace_cli.spacing.guards.direction import reversed_texts
from hebspace_cli.text.batch import Flags, Ints, Texts
from hebspace_cli.text.parsed import parse

NO_VALUE = "(none)"
LONGEST_NAME = 200
HOST = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://(?:[^/?#@]*@)?(\[[^\]]+\]|[^/?#:]+)")


class Rows(NamedTuple):
    """Columns, with an entry for each row that is not blank."""

    row: Ints  # its number in the shard
    words: Ints
    missing: Ints
    stray: Ints
    reversed: Flags
    wrong_encoding: Flags
    bad: Flags
    group: Ints  # an index into `names`
    names: list[str]


def describe_rows(batch: BatchEdits) -> tuple[Rows, dict[str, Group]]:
    extract, edits = batch.extract, batch.edits.where(batch.edits.applied)
    size, real = len(extract.verdicts), np.flatnonzero(extract.verdicts != BLANK)
    edited = extract.rows[extract.texts.rows_at(edits.positions)]

    def by_row(rows: Ints, weights: Ints | Flags) -> Ints:
        return np.bincount(rows, weights, size).astype(np.int64)[real]

    words = by_row(extract.rows, edits.words)
    backwards = by_row(extract.rows, edits.words * reversed_texts(parse(extract.texts)))
    garbled = by_row(extract.rows, garbled_texts(extract.texts)) > 0
    members, names = np.zeros(size, np.int64), [batch.shard]
    if extract.groups is not None:
        members, names = _members(extract.groups)
    rows = Rows(
        batch.numbers(real),
        words,
        by_row(edited, ~edits.removes),
        by_row(edited, edits.removes),
        2 * backwards > words,
        garbled | (extract.verdicts[real] == NOT_UTF8),
        extract.verdicts[real] >= NOT_UTF8,
        members[real],
        names,
    )
    groups = _sum_groups(rows)
    makers = [name or SOURCES[MODEL] for name in edits.rule_names]
    cells, counts = np.unique(members[edited] * len(makers) + edits.rules, return_counts=True)
    for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
        groups[names[cell // len(makers)]].makers[makers[cell % len(makers)]] = count
    return rows, groups


def _members(values: Texts) -> tuple[Ints, list[str]]:
    """Each row's group, and the groups' names."""
    places: dict[str, int] = {}
    strings = values.strings()
    place_of = {v: places.setdefault(_name(v), len(places)) for v in dict.fromkeys(strings)}
    return np.array([place_of[value] for value in strings], np.int64), list(places)


def _name(value: str) -> str:
    url = HOST.match(value)
    return (url[1].lower() if url else value)[:LONGEST_NAME] or NO_VALUE


def _sum_groups(rows: Rows) -> dict[str, Group]:
    changed = rows.missing + rows.stray > 0
    columns = (
        None,
        rows.words,
        rows.missing,
        rows.stray,
        changed,
        rows.reversed,
        rows.wrong_encoding,
    )
    sums = [np.bincount(rows.group, c, len(rows.names)).astype(np.int64).tolist() for c in columns]
    return {name: Group(*row) for name, *row in zip(rows.names, *sums, strict=True) if row[0]}
