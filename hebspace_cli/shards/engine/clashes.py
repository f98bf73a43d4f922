"""Refusing, before any work, a run that would overwrite or later reread its own files."""

import os
import stat
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.plan import Plan, Shard
from hebspace_cli.shards.engine.saved_datasets import SideFile
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.globs import Glob
from hebspace_cli.shards.files.names import STANDARD, is_url, is_web, join
from hebspace_cli.shards.formats.registry import FORMATS

LOG = "a log"


def refuse_clashes(
    plan: Plan, logs: Sequence[str], also_read: Iterable[str | Path | None] = ()
) -> None:
    """`logs` are the other files that the run writes, `also_read` other files and folders."""
    files: list[Shard | SideFile] = [*plan.shards, *plan.side_files]
    sources = [*(file.source for file in files), *_files_in(also_read)]
    inputs = {_file_id(_status(name, 0)) or storage.canonical(name) for name in sources}
    searches = [
        (search.folder, join(_real(search.folder), ""), Glob.of(search.pattern or "**"))
        for search in plan.searches
    ]
    # Shards that go to standard output take turns there.
    outputs = [(s.target, s.label) for s in plan.shards if s.target and s.target != STANDARD]
    outputs += [(file.target, file.source) for file in plan.side_files]
    outputs = [*(outputs or [(STANDARD, "the results")]), *((log, LOG) for log in logs)]
    first = plan.shards[0]
    if first.format and FORMATS[first.format].binary and first.target == STANDARD and os.isatty(1):
        raise HebspaceError(f"{first.format} is not written to a terminal; give -o FILE, or --diff")
    writers: dict[Hashable, str] = {}
    paths = storage.canonical_names(_local(target) for target, _ in outputs)
    for (target, writer), path in zip(outputs, paths, strict=True):
        label = "standard output" if target == STANDARD else target
        status = _status(target, 1)
        file = _file_id(status)
        if is_web(target):
            raise HebspaceError(f"{label}: a web address cannot be written; give a file or a store")
        if status and target != STANDARD and not file:
            if stat.S_ISDIR(status.st_mode):
                raise HebspaceError(f"{label}: this is a folder; give a file name")
            continue  # such as /dev/null
        if (file or path) in inputs and (file or path) != STANDARD:
            raise HebspaceError(f"{label}: this is also an input; write to another place")
        if path in writers:
            way_out = "give their common folder or a quoted glob as input, or separate outputs"
            raise HebspaceError(
                f"{label}: both {writers[path]} and {writer} would be written here; "
                + ("give the log a file of its own" if writer == LOG else way_out)
            )
        writers[path] = writer
        for given, root, glob in searches:
            if path.startswith(root) and glob.matches(path.removeprefix(root)):
                raise HebspaceError(
                    f"{label}: inside the input {given}, so the next run would read it; "
                    "write to a place outside it"
                )


def _files_in(places: Iterable[str | Path | None]) -> Iterator[str]:
    for place in map(str, filter(None, places)):
        if Path(place).is_dir():
            yield from (join(folder, name) for folder, _, names in os.walk(place) for name in names)
        elif Path(place).exists():
            yield place


def _local(name: str) -> str:
    """A `file://` URL is one more name for a file on this machine."""
    return storage.remote(name)[1] if name.startswith(("file://", "local://")) else name


def _real(name: str) -> str:
    return storage.canonical(_local(name))


def _status(name: str, descriptor: int) -> os.stat_result | None:
    try:
        if is_url(name := _local(name)):
            return None
        return os.stat(descriptor if name == STANDARD else name)  # noqa: PTH116
    except OSError:
        return None


def _file_id(status: os.stat_result | None) -> Hashable:
    """The same for every name of a regular file; `None` for anything else."""
    return (status.st_dev, status.st_ino) if status and stat.S_ISREG(status.st_mode) else None
