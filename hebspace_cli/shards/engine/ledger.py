"""Resume records: which shards are finished, with their counts and their part of the edit log.

They lie beside the output folder, not in it: some readers take every file in a folder for data.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.machine import cache_dir
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.work import Work
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.drafts import digest
from hebspace_cli.shards.files.failures import errors_named
from hebspace_cli.shards.files.hub_commits import is_repository
from hebspace_cli.shards.files.names import is_url, join
from hebspace_cli.shards.files.storage import Stamp
from hebspace_cli.shards.review.tally import Tally

FORMAT = 2


class Record(msgspec.Struct, omit_defaults=True):
    format: int
    shard: str
    key: str  # of the input and the settings
    output: Stamp | None = None  # None if the shard failed
    tally: Tally | None = None
    log: Stamp | None = None
    examples: bool = False
    by: str | None = None  # what the tally's groups are values of


class Ledger:
    def __init__(
        self, output: str, folder: str | None, settings: Mapping[str, Any], work: Work
    ) -> None:
        self.output, self.folder = output, folder or _default_folder(output)
        self.wanted, self.by = work.wanted, work.reading.by
        self._settings = json.dumps(settings, sort_keys=True)
        self._real = cache(storage.canonical)
        if is_repository(self.folder):
            raise HebspaceError(
                f"{self.folder}: each resume record would be a commit; give a local --resume-dir"
            )
        try:
            if not is_url(self.folder):
                Path(self.folder).mkdir(parents=True, exist_ok=True)
            elif not self.folder.startswith(storage.OBJECT_STORES):
                system, path = storage.remote(self.folder)
                system.makedirs(path, exist_ok=True)
        except OSError as error:
            raise HebspaceError(
                f"{self.folder}: cannot keep resume records here ({error.strerror or error}); "
                "pass --resume-dir"
            ) from None

    def log_part(self, shard: Shard) -> str:
        return join(self.folder, _name(shard, "edits"))

    def _key(self, shard: Shard) -> str:
        folder, slash, name = shard.source.rpartition("/")
        return digest(f"{self._real(folder + slash)}/{name} {shard.stamp} {self._settings}")

    def remember(self, shard: Shard, tally: Tally | None) -> None:
        """Call once the shard's files are published, or with no tally when it has failed."""
        record, name = Record(FORMAT, shard.name, ""), _name(shard, "record")
        with errors_named(path := join(self.folder, name)):
            if tally and shard.target:
                record.key, record.tally = self._key(shard), tally
                record.output = storage.stamp(shard.target)
                record.log = storage.stamp(self.log_part(shard)) if self.wanted.log else None
                record.examples, record.by = self.wanted.examples, self.by
            # msgspec's own JSON refuses the lone surrogates that names and texts may hold.
            text = json.dumps(msgspec.to_builtins(record))
            storage.write_small(path, text.encode(), shard.readers)

    def all_tried(self, shards: Sequence[Shard]) -> bool:
        """Whether some run has come to the end of each, from one listing."""
        with errors_named(self.folder):
            listed = storage.files_under(self.folder)
        return all(_name(shard, "record") in listed for shard in shards)

    def finished(self, shards: Sequence[Shard]) -> Iterator[tuple[Shard, Tally]]:
        """The shards whose records vouch for all that this run would write for them."""
        with errors_named(self.folder):
            listed = storage.files_under(self.folder)
            recorded = [shard for shard in shards if _name(shard, "record") in listed]
            # A store answers for a thousand files in the time of one.
            remote = recorded and is_url(self.output)
            outputs = storage.files_under(self.output) if remote else {}
            for shard in recorded:
                record = self._read(shard)
                if (
                    record
                    and record.tally
                    and record.key == self._key(shard)
                    and record.output
                    and shard.target
                    and record.output == (outputs.get(shard.name) or storage.stamp(shard.target))
                    and self._has_all_wanted(record, listed.get(_name(shard, "edits")))
                ):
                    if record.by and not self.by:
                        record.tally.groups = {shard.name: record.tally.all_groups()}
                    yield shard, record.tally

    def _has_all_wanted(self, record: Record, log: Stamp | None) -> bool:
        return (
            (not self.wanted.log or (log is not None and log == record.log))
            and (not self.wanted.examples or record.examples)
            and self.by in (None, record.by)
        )

    def _read(self, shard: Shard) -> Record | None:
        """`None` if a crash tore it, or if another version wrote it, whose output differs too."""
        try:
            with storage.open_input(join(self.folder, _name(shard, "record"))) as file:
                stored = json.loads(file.read())
            if stored["format"] == FORMAT:
                return msgspec.convert(stored, Record, str_keys=True)
        except (FileNotFoundError, ValueError, KeyError, TypeError, msgspec.ValidationError):
            pass
        return None


def _name(shard: Shard, kind: str) -> str:
    return f"{digest(shard.name)}.{kind}"


def _default_folder(output: str) -> str:
    whole = storage.canonical(output)
    if is_repository(output):  # beside a repository there is only another repository
        return str(cache_dir() / "resume" / digest(whole))
    parent, _, name = whole.rpartition("/")
    if not name or parent.endswith(":/"):
        raise HebspaceError(
            f"{output}: resume records go beside the output folder, and this one has no "
            "parent; write to a folder within it, or pass --resume-dir"
        )
    return f"{parent}/.{name}.hebspace"
