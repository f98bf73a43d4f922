"""Refusing, before any work, a run that would overwrite or later reread its own files."""

import os
import stat
from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.plan import Plan, Search
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.storage import STANDARD


def refuse_clashes(plan: Plan, logs: Sequence[str]) -> None:
    """`logs` are the other files that the run writes."""
    inputs = {_file_id(shard.source, 0) or storage.canonical(shard.source) for shard in plan.shards}
    searches = [Search(storage.canonical(s.folder), s.pattern) for s in plan.searches]
    # Without a corpus to write, the changes go to standard output.
    outputs = [(shard.target, shard.label) for shard in plan.shards if shard.target]
    outputs = outputs or [(STANDARD, "--diff")]
    if plan.shards[0].format == "parquet" and plan.shards[0].target == STANDARD and os.isatty(1):
        raise HebspaceError("Parquet is not written to a terminal; give -o FILE, or --diff")
    writers: dict[Hashable, str] = {}
    for target, writer in [*outputs, *((log, "a log") for log in logs)]:
        label = "standard output" if target == STANDARD else target
        path, file = storage.canonical(target), _file_id(target, 1)
        if not storage.is_url(target) and storage.is_folder(target):
            raise HebspaceError(f"{label}: this is a folder; give a file name")
        if target != STANDARD and storage.is_stream(target) and not file:
            continue  # such as /dev/null
        if (file or path) in inputs and (file or path) != STANDARD:
            raise HebspaceError(f"{label}: this is also an input; write to another place")
        if path in writers:
            raise HebspaceError(
                f"{label}: both {writers[path]} and {writer} would be written here; "
                "give their common folder or a quoted glob as input, or separate outputs"
            )
        writers[path] = writer
        for given, search in zip(plan.searches, searches, strict=True):
            if _would_find(search, path):
                raise HebspaceError(
                    f"{label}: inside the input {given.folder}, so the next run would read it; "
                    "write to a place outside it"
                )


def _file_id(name: str, descriptor: int) -> Hashable:
    """The same for every name of an existing regular file; `None` for anything else."""
    try:
        status = os.stat(descriptor if name == STANDARD else name)  # noqa: PTH116
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _would_find(search: Search, path: str) -> bool:
    root = storage.join(search.folder, "")
    if not path.startswith(root):
        return False
    return _matches(path.removeprefix(root).split("/"), (search.pattern or "**").split("/"))


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not parts or not pattern:
        return not parts and pattern in ([], ["**"])
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
