"""Folders that `datasets` wrote with `save_to_disk`: Arrow shards, and files that describe them."""

import json
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from msgspec import Struct, field

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.access import Readers
from hebspace_cli.shards.files.drafts import Draft, digest
from hebspace_cli.shards.files.failures import errors_named
from hebspace_cli.shards.files.names import join

STATE, INFO, SPLITS = "state.json", "dataset_info.json", "dataset_dict.json"


class SideFile(NamedTuple):
    source: str
    target: str
    readers: Readers


class Saved(Struct):
    data: set[str] = field(default_factory=set)
    side_files: set[str] = field(default_factory=set)
    unused: set[str] = field(default_factory=set)  # what `map` has cached beside the data


def find_saved(folder: str, names: Set[str]) -> Saved:
    """`names` are the folder's files, at any depth."""
    saved = Saved()
    for name in sorted(name for name in names if name.rpartition("/")[2] == STATE):
        prefix = name.removesuffix(STATE)
        if prefix + INFO not in names:
            continue
        data = {prefix + file for file in _data_files(join(folder, name))}
        if missing := sorted(data - names):
            raise HebspaceError(
                f"{join(folder, missing[0])}: missing, though {STATE} lists it; copy it again"
            )
        saved.data |= data
        saved.unused |= {n for n in names if n.startswith(f"{prefix}cache-")} - data
        parent = "".join(prefix.removesuffix("/").rpartition("/")[:2])
        saved.side_files |= {name, prefix + INFO, parent + SPLITS} & names
    return saved


def _data_files(state: str) -> list[str]:
    try:
        return [str(file["filename"]) for file in json.loads(_read(state))["_data_files"]]
    except (ValueError, LookupError, TypeError):
        raise HebspaceError(
            f"{state}: damaged, or not from save_to_disk; copy it again, or give a glob"
        ) from None


def copy_side_files(side_files: Sequence[SideFile], settings: Mapping[str, Any]) -> None:
    """`datasets` finds cached results by the fingerprint, so it must follow the settings."""
    for file in side_files:
        data = _read(file.source)
        if file.source.endswith(STATE):
            state = json.loads(data)
            made_from = json.dumps([state.get("_fingerprint"), settings], sort_keys=True)
            data = json.dumps(state | {"_fingerprint": digest(made_from)[:16]}, indent=2).encode()
        with Draft(file.target, file.readers) as draft:
            draft.write(data)
            draft.publish()


def _read(name: str) -> bytes:
    with errors_named(name), storage.open_input(name) as file:
        return file.read()
