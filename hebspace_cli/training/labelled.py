"""Reading labelled pairs from JSONL."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.pairs import Pair, pair_of
from hebspace_cli.shards.corpus import read_lines


def read_rows(path: str | Path) -> Iterator[tuple[int, Any]]:
    """Each line number and row of a JSONL file."""
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError):
                raise HebspaceError(
                    f"{path}, line {number}: not JSON; write one JSON object a line"
                ) from None


def read_pairs(path: str | Path, limit: int | None = None) -> list[Pair]:
    """A JSONL file of `input`, `output` and perhaps `unsure`."""
    pairs = []
    for number, row in islice(read_rows(path), limit):
        try:
            pairs.append(pair_of(row))
        except ValueError as error:
            raise HebspaceError(f"{path}, line {number}: {error}; mend or remove the row") from None
    if not pairs:
        raise HebspaceError(f"{path}: no rows; give a JSONL file of `input` and `output`")
    return pairs
