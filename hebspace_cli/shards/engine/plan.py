"""From the command's arguments to a list of shards, each with its place in the output."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.failures import errors_named
from hebspace_cli.shards.files.names import split_codec
from hebspace_cli.shards.files.storage import STANDARD
from hebspace_cli.shards.formats import registry
from hebspace_cli.shards.formats.batches import Input
from hebspace_cli.shards.formats.diagnosis import CSV_ADVICE

FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".txt": "text",
}
WILDCARD = re.compile(r"[*?\[]")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shard:
    source: str
    name: str  # what logs call it: its path within the output folder, if there is one
    target: str | None  # None when no corpus is written
    format: str | None  # None when its content must tell
    stamp: storage.Stamp | None  # None for a broken link

    @property
    def label(self) -> str:
        return "standard input" if self.source == STANDARD else self.source

    @property
    def unit(self) -> str:
        return registry.FORMATS[self.format or "text"].unit

    @property
    def input(self) -> Input:
        return Input(self.source, self.format, self.size, self.target)

    @property
    def size(self) -> int:
        return self.stamp.size if self.stamp else 0


@dataclass(frozen=True)
class Search:
    """A folder that is searched for shards: all of it, or by a glob."""

    folder: str
    pattern: str | None = None


@dataclass(frozen=True)
class Plan:
    shards: Sequence[Shard]  # in the same order on every machine
    searches: Sequence[Search]
    folder: str | None  # the output folder, if there is one


def make_plan(inputs: Sequence[str], output: str | None, format: str | None) -> Plan:
    """`output` is a file, a folder, `-`, or `None` for no corpus."""
    found: list[tuple[str, str]] = []  # each shard's name within an output folder, and its source
    searches = []
    for given in dict.fromkeys(inputs or [STANDARD]):
        with errors_named(given):
            if search := _as_search(given):
                searches.append(search)
                found += [(name, _source(search, name)) for name in _search(search, format)]
            else:
                found.append((given.replace("\\", "/").rpartition("/")[2], given))
    folder = _output_folder(output, several=bool(searches) or len(found) > 1)
    shards = []
    for name, source in sorted(set(found)):
        if folder and storage.is_stream(source):
            raise HebspaceError(f"{source}: a pipe has no name to use in {folder}; give -o FILE")
        target = storage.join(folder, name) if folder else output
        with errors_named(source):
            stamp = storage.stamp(source)
        chosen = format or _format_for(source, target)
        shards.append(Shard(source, name if folder else source, target, chosen, stamp))
    return Plan(shards, searches, folder)


def _extension(name: str) -> str:
    return PurePosixPath(split_codec(name)[0]).suffix.lower()


def _format_for(source: str, target: str | None) -> str | None:
    if _extension(source) in (".csv", ".tsv"):
        raise HebspaceError(f"{source}: {CSV_ADVICE}")
    format, wanted = FORMATS.get(_extension(source)), FORMATS.get(_extension(target or ""))
    if wanted and format != wanted and (format or wanted == "parquet"):
        raise HebspaceError(
            f"{target}: the output keeps the input's format; "
            "give it the input's extension, or pass --format"
        )
    return format


def _as_search(given: str) -> Search | None:
    if storage.is_folder(given):
        return Search(given)
    if storage.stamp(given):
        return None
    wildcard = WILDCARD.search(given)
    if not wildcard:
        raise HebspaceError(f"{given}: no such file or folder")
    cut = given.rfind("/", 0, wildcard.start()) + 1
    return Search(given[:cut] or ".", given[cut:])


def _source(search: Search, name: str) -> str:
    return name if search.folder == "." else storage.join(search.folder, name)


def _search(search: Search, format: str | None) -> list[str]:
    if search.pattern:
        names = list(storage.files_matching(search.folder, search.pattern))
        if not names:
            raise HebspaceError(f"{_source(search, search.pattern)}: no file matches")
        return names
    names = []
    others: list[str] = []
    for name in sorted(storage.files_under(search.folder)):
        extension = _extension(name)
        is_shard = extension in FORMATS or (format and not extension)
        # Spark and Hive mark their own notes, such as _SUCCESS and _temporary/, this way.
        (names if is_shard and "/_" not in f"/{name}" else others).append(name)
    if not names:
        raise HebspaceError(
            f"{search.folder}: no {', '.join(FORMATS)} file here; name other files with a glob"
        )
    if others:
        log.info(
            "%s: not shards, so left out: %d, such as %r", search.folder, len(others), others[0]
        )
    return names


def _output_folder(output: str | None, several: bool) -> str | None:
    if output is None:
        return None
    if output == STANDARD:
        if several:
            raise HebspaceError("a folder, a glob or several inputs need -o FOLDER, or --diff")
        return None
    with errors_named(output):
        if output.endswith("/") or storage.is_folder(output):
            return output
        if several and (_extension(output) in FORMATS or storage.stamp(output)):
            raise HebspaceError(f"{output}: each input gets its own output, so -o must be a folder")
    return output if several else None
