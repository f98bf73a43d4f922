"""Streaming documents from text, JSONL and Parquet files, and from hub data sets."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

from hebspace_cli.errors import HebspaceError, first_line
from hebspace_cli.gold.clean import OPENERS, read_lines
from hebspace_cli.gold.pairs import read_rows

LONGEST = 20_000  # characters; a longer document is cut into parts, which keeps memory flat
SUFFIXES = (".txt", ".jsonl", ".json", ".ndjson", ".parquet")
SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Corpus:
    files: Sequence[Path]
    hub_sets: Sequence[str]
    field: str

    def documents(self) -> Iterator[str]:
        sources = [(str(path), _read_file(path, self.field)) for path in self.files]
        sources += [(name, _read_hub_set(name, self.field)) for name in self.hub_sets]
        for name, values in sources:
            empty = True
            for value in values:
                if isinstance(value, str) and (text := value.strip()):
                    empty = False
                    # JSON can hold half a surrogate pair, which Arrow and tokenizers refuse.
                    text = SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)
                    yield from (text[at : at + LONGEST] for at in range(0, len(text), LONGEST))
            if empty:
                raise HebspaceError(
                    f"{name}: holds no text; leave it out, or check --field (now {self.field})"
                )


def find_files(paths: Iterable[Path], output: Path) -> list[Path]:
    """The files themselves, and the corpus files at any depth of each folder."""
    files = []
    for path in paths:
        if path.is_dir():
            found = [file for file in sorted(path.rglob("*")) if _is_shard(file, path, output)]
            if not found:
                raise HebspaceError(f"{path}: no .txt, .jsonl or .parquet file; check the path")
            files += found
        elif path.is_file():
            files.append(path)
        else:
            raise HebspaceError(f"{path}: no such file or folder; check the path")
    return files


def _is_shard(file: Path, folder: Path, output: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    if hidden or not file.is_file() or file.resolve().is_relative_to(output.resolve()):
        return False
    # An uncompressed .json is metadata far more often than a shard.
    return _suffix(file) in SUFFIXES and file.suffix != ".json"


def _suffix(path: Path) -> str:
    plain = path.with_suffix("") if path.suffix.lower() in OPENERS else path
    return plain.suffix.lower()


def _read_file(path: Path, field: str) -> Iterator[Any]:
    if _suffix(path) == ".parquet":
        return _read_parquet(path, field)
    if _suffix(path) in (".jsonl", ".json", ".ndjson"):
        return (row.get(field) for _, row in read_rows(path) if isinstance(row, dict))
    return _read_text(path)


def _read_text(path: Path) -> Iterator[str]:
    paragraphs: list[str] = []
    length = 0
    for line in map(str.strip, read_lines(path)):
        if not line or length + len(line) > LONGEST:
            yield "\n".join(paragraphs)
            paragraphs, length = [], 0
        paragraphs.append(line)
        length += len(line) + 1
    yield "\n".join(paragraphs)


def _read_parquet(path: Path, field: str) -> Iterator[Any]:
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            if field in file.schema_arrow.names:
                for batch in file.iter_batches(256, columns=[field]):
                    yield from batch[field].to_pylist()
    except (OSError, pa.ArrowException) as error:
        raise HebspaceError(f"{path}: not a whole Parquet file ({error}); copy it again") from None


def _read_hub_set(name: str, field: str) -> Iterator[Any]:
    try:
        for row in datasets.load_dataset(name, split="train", streaming=True):
            yield row.get(field)
    except (OSError, ValueError) as error:
        cause = first_line(error)
        raise HebspaceError(f"{name}: cannot read it ({cause}); check the data set's id") from None
