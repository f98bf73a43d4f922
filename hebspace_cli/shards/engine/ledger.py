"""Resume records: which shards are finished, with their counts and their part of the edit log.

They lie beside the output folder, not in it: some readers take every file in a folder for data.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.work import Wanted
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.drafts import digest
from hebspace_cli.shards.files.failures import errors_named
from hebspace_cli.shards.review.tally import Tally

FORMAT = 1


def default_folder(output_folder: str) -> str:
    parent, _, name = storage.canonical(output_folder).rpartition("/")
    if not name or parent.endswith(":/"):
        raise HebspaceError(
            f"{output_folder}: resume records go beside the output folder, and this one has no "
            "parent; write to a folder within it, or pass --resume-dir"
        )
    return f"{parent}/.{name}.hebspace"


@dataclass(frozen=True)
class Ledger:
    folder: str
    settings: Mapping[str, Any]  # everything that affects the output
    wanted: Wanted

    def create(self) -> None:
        try:
            if not storage.is_url(self.folder):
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
        return storage.join(self.folder, f"{digest(shard.name)}.edits")

    def _record(self, shard: Shard) -> str:
        return storage.join(self.folder, f"{digest(shard.name)}.record")

    def _key(self, shard: Shard) -> str:
        source = [storage.canonical(shard.source), shard.stamp and astuple(shard.stamp)]
        return digest(json.dumps([source, self.settings], sort_keys=True))

    def remember(self, shard: Shard, tally: Tally) -> None:
        """Call once the shard's files are published. A record that a crash tears is ignored."""
        record = {
            "format": FORMAT,
            "shard": shard.name,
            "key": self._key(shard),
            "output": _stamp(shard.target),
            "log": _stamp(self.log_part(shard)) if self.wanted.log else None,
            "samples": self.wanted.samples,
            "tally": tally.to_json(),
        }
        with errors_named(self._record(shard)):
            storage.write_small(self._record(shard), json.dumps(record).encode())

    def finished(self, shards: Sequence[Shard]) -> Iterator[tuple[Shard, Tally]]:
        """The shards whose records vouch for all that this run would write for them."""
        with errors_named(self.folder):
            recorded = {storage.join(self.folder, n) for n in storage.files_under(self.folder)}
            for shard in shards:
                if self._record(shard) in recorded and (tally := self._recall(shard)):
                    yield shard, tally

    def _recall(self, shard: Shard) -> Tally | None:
        try:
            with storage.open_input(self._record(shard)) as file:
                record = json.loads(file.read())
            holds = (
                record["format"] == FORMAT
                and record["key"] == self._key(shard)
                and _unchanged(shard.target, record["output"])
                and (not self.wanted.log or _unchanged(self.log_part(shard), record["log"]))
                and (not self.wanted.samples or record["samples"])
            )
            return Tally.from_json(record["tally"]) if holds else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None


def _stamp(name: str | None) -> list[Any] | None:
    stamp = storage.stamp(name) if name else None
    return [stamp.size, stamp.version] if stamp else None


def _unchanged(name: str | None, recorded: list[Any] | None) -> bool:
    return recorded is not None and _stamp(name) == recorded
