"""Reading a corpus as Python strings, for training and benchmarks. It takes what `fix` takes."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress, groupby
from operator import itemgetter

import numpy as np

from hebspace_cli.shards.engine.plan import Shard, make_plan
from hebspace_cli.shards.files.failures import Unreadable, errors_named
from hebspace_cli.shards.formats.batches import CAUSES, GOOD, NOT_UTF8, Reading
from hebspace_cli.shards.formats.opening import open_source

Inputs = Iterable[str | os.PathLike[str]]  # files, folders, globs and URLs
DEFAULTS = Reading()


def find_shards(inputs: Inputs, reading: Reading = DEFAULTS) -> list[Shard]:
    """In the order given; those of a folder or glob, by name."""
    plans = (make_plan([os.fspath(given)], None, reading.format) for given in inputs)
    return [shard for plan in plans for shard in plan.shards]


def read_documents(inputs: Inputs, reading: Reading = DEFAULTS) -> Iterator[list[str]]:
    """Each document's paragraphs. Plain text with no blank line is one document, held whole."""
    for shard in find_shards(inputs, reading):
        for _, paragraphs in groupby(numbered_paragraphs(shard, reading), itemgetter(0)):
            yield [paragraph for _, paragraph in paragraphs]


def read_paragraphs(inputs: Inputs, reading: Reading = DEFAULTS) -> Iterator[str]:
    for shard in find_shards(inputs, reading):
        yield from map(itemgetter(1), numbered_paragraphs(shard, reading))


def numbered_paragraphs(shard: Shard, reading: Reading = DEFAULTS) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with a number that its document's lines share.

    In plain text a blank line separates documents; in other formats a record is a document.
    """
    first_row = previous_row = -1
    for row, text, is_line in read_texts(shard, reading):
        for paragraph in filter(None, map(str.strip, text.replace("\r", "\n").split("\n"))):
            if not is_line or row > previous_row + 1:
                first_row = row
            previous_row = row
            yield first_row, paragraph


def read_lines(path: str | os.PathLike[str]) -> Iterator[str]:
    """Every line of a UTF-8 file, blank ones too, whatever it holds, without its end."""
    reading = Reading(format="text")
    for shard in find_shards([path], reading):
        previous_row = 0
        for row, text, _ in read_texts(shard, reading):
            yield from [""] * (row - previous_row - 1) + text.split("\r")
            previous_row = row


@dataclass
class _Totals:
    counts: Counter[str] = field(default_factory=Counter)
    fields: set[str] = field(default_factory=set)
    bad_rows: tuple[()] = ()


def read_texts(shard: Shard, reading: Reading) -> Iterator[tuple[int, str, bool]]:
    """Each text with its row, and whether it is a line of plain text. A bad row is an error."""
    with errors_named(shard.label), open_source(shard.input, reading) as source:
        totals = _Totals()
        for batch in source.batches():
            extract = batch.extract()
            if len(bad := np.flatnonzero(extract.verdicts >= NOT_UTF8)):
                cause = CAUSES[extract.verdicts[bad[0]]]
                raise Unreadable(
                    f"{shard.unit} {batch.first_row + bad[0]} is {cause}; "
                    "mend or remove it (iconv converts other encodings)"
                )
            totals.counts["rows"] += int(np.count_nonzero(extract.verdicts == GOOD))
            totals.fields.update(filter(None, compress(source.fields, extract.present)))
            is_line = source.fields[0] is None and shard.format != "document"
            rows = (extract.rows + batch.first_row).tolist()
            for row, text in zip(rows, extract.texts.strings(), strict=True):
                yield row, text, is_line
        source.check(totals, every_field=False)
