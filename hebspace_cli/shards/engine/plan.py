"""From the command's arguments to a list of shards, each with its place in the output."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.folders import choose_shards
from hebspace_cli.shards.engine.saved_datasets import SideFile
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.access import EVERYONE, Readers, shared_readers
from hebspace_cli.shards.files.failures import errors_named
from hebspace_cli.shards.files.names import STANDARD, is_url, join, without_query
from hebspace_cli.shards.files.storage import Entry
from hebspace_cli.shards.formats.batches import Input
from hebspace_cli.shards.formats.registry import FORMATS, format_of

WILDCARD = re.compile(r"[*?\[]")


class Shard(NamedTuple):
    source: str
    name: str  # what logs call it: its path within the output folder, if there is one
    target: str | None  # None when no corpus is written
    format: str | None  # None when its content must tell
    stamp: storage.Stamp | None  # None for a broken link
    readers: Readers = EVERYONE

    @property
    def label(self) -> str:
        return "standard input" if self.source == STANDARD else without_query(self.source)

    @property
    def unit(self) -> str:
        return FORMATS[self.format or "text"].unit

    @property
    def input(self) -> Input:
        return Input(self.source, self.format, self.size, self.target)

    @property
    def size(self) -> int:
        return self.stamp.size if self.stamp else 0


class Search(NamedTuple):
    """A folder that is searched for shards: all of it, or by a glob."""

    folder: str
    pattern: str | None = None

    def source(self, name: str) -> str:
        return name if self.folder == "." else join(self.folder, name)


class Plan(NamedTuple):
    shards: Sequence[Shard]  # in the same order on every machine
    searches: Sequence[Search]
    folder: str | None  # the output folder, if there is one
    side_files: Sequence[SideFile] = ()  # what describes a saved data set, and goes with its shards

    @property
    def readers(self) -> Readers:
        """Who may read what is made from all of the shards."""
        return shared_readers(shard.readers for shard in self.shards)


def make_plan(inputs: Sequence[str], output: str | None, format: str | None) -> Plan:
    """`output` is a file, a folder, `-`, or `None` for no corpus.

    A folder or glob costs one listing, and any other input one question to its store.
    """
    # By each file's name within an output folder, and its source.
    found: dict[tuple[str, str], Entry] = {}
    beside: dict[tuple[str, str], Entry] = {}
    searches, streams = [], []
    for given in dict.fromkeys(inputs or [STANDARD]):
        with errors_named(without_query(given)):
            entry = _look_up(given)
            if entry.stamp and not entry.is_folder:
                found[without_query(given).replace("\\", "/").rpartition("/")[2], given] = entry
                streams += [given] if storage.is_stream(given) else []
                continue
            searches.append(search := Search(given) if entry.is_folder else _as_glob(given))
            listed = storage.listing(search.folder, search.pattern)
            if search.pattern and not listed:
                raise HebspaceError(f"{given}: no file matches")
            chosen = (listed, ()) if search.pattern else choose_shards(given, listed, format)
        for files, names in zip((found, beside), chosen, strict=True):
            files.update({(name, search.source(name)): listed[name] for name in names})
    folder = _output_folder(output, several=bool(searches) or len(found) > 1)
    if folder and streams:
        raise HebspaceError(f"{streams[0]}: a pipe has no name to use in {folder}; give -o FILE")
    shards = []
    for (name, source), entry in sorted(found.items()):
        target = join(folder, name) if folder else output
        kind = format or _format_for(source, target)
        name = name if folder else without_query(source)
        shards.append(Shard(source, name, target, kind, entry.stamp, entry.readers))
    side_files = [
        SideFile(source, join(folder, name), entry.readers)
        for (name, source), entry in beside.items()
        if folder
    ]
    return Plan(shards, searches, folder, side_files)


def _look_up(given: str) -> Entry:
    try:
        return storage.look_up(given)
    except OSError:
        if not WILDCARD.search(given):  # Windows refuses to look for such a name
            raise
        return Entry(None)


def _format_for(source: str, target: str | None) -> str | None:
    format, wanted = format_of(source), format_of(target or "")
    fits = format == wanted or {format, wanted} == {"text", "document"}
    if wanted and not fits and (format or FORMATS[wanted].binary):
        raise HebspaceError(
            f"{target}: the output keeps the input's format; "
            "give it the input's extension, or pass --format"
        )
    return format


def _as_glob(given: str) -> Search:
    wildcard = WILDCARD.search(without_query(given))
    if not wildcard:
        raise HebspaceError(f"{without_query(given)}: no such file or folder")
    given = given if is_url(given) else given.replace(os.sep, "/")
    cut = given.rfind("/", 0, wildcard.start()) + 1
    return Search(given[:cut] or ".", given[cut:])


def _output_folder(output: str | None, several: bool) -> str | None:
    if output is None or output == STANDARD:
        return None
    with errors_named(output):
        if output.endswith(("/", os.sep)) or (entry := storage.look_up(output)).is_folder:
            return output
    if several and (format_of(output) or entry.stamp):
        raise HebspaceError(f"{output}: each input gets its own output, so -o must be a folder")
    return output if several else None
