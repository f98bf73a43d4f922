"""Streaming documents from a corpus's shards, and from hub data sets."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets

from hebspace_cli.errors import HebspaceError, first_line
from hebspace_cli.shards.corpus import find_shards, read_texts
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.text.patterns import SURROGATE

LONGEST = 20_000  # characters; a longer document is cut into parts, which keeps memory flat
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    shards: Sequence[Shard]
    hub_sets: Sequence[str]
    reading: Reading

    def documents(self) -> Iterator[str]:
        sources = [(shard.label, _read_shard(shard, self.reading)) for shard in self.shards]
        sources += [(name, _read_hub_set(name, self.reading.fields)) for name in self.hub_sets]
        for name, values in sources:
            empty = True
            for value in values:
                if isinstance(value, str) and (text := value.strip()):
                    empty = False
                    text = SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)
                    yield from (text[at : at + LONGEST] for at in range(0, len(text), LONGEST))
            if empty:
                raise HebspaceError(f"{name}: holds no text; leave it out, or check --field")


def training_shards(inputs: Iterable[str], reading: Reading, output: Path) -> Iterator[Shard]:
    """The shards that `fix` would find, less the run's own files and a data set's metadata."""
    for given in inputs:
        shards = sorted(find_shards([given], reading), key=lambda shard: shard.source.split("/"))
        shards = [s for s in shards if output.resolve() not in Path(s.source).resolve().parents]
        # Beside other shards, an uncompressed .json is metadata far more often than text.
        kept = [shard for shard in shards if not shard.source.endswith(".json")] or shards
        if len(kept) < len(shards):
            log.info("%s: left out %d .json files as metadata", given, len(shards) - len(kept))
        yield from kept


def _read_shard(shard: Shard, reading: Reading) -> Iterator[str]:
    """A record's texts as they are, or the lines of plain text up to a blank one."""
    parts: list[str] = []
    length = last_row = 0
    for row, text, is_line in read_texts(shard, reading):
        part = text.strip()
        if not part or row > last_row + is_line or length + len(part) > LONGEST:
            yield "\n".join(parts)
            parts, length = [], 0
        parts.append(part)
        length, last_row = length + len(part) + 1, row
    yield "\n".join(parts)


def _read_hub_set(name: str, fields: Sequence[str]) -> Iterator[Any]:
    try:
        for row in datasets.load_dataset(name, split="train", streaming=True):
            yield from map(row.get, fields)
    except (OSError, ValueError) as error:
        cause = first_line(error)
        raise HebspaceError(f"{name}: cannot read it ({cause}); check the data set's id") from None
