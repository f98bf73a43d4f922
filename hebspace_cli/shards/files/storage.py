"""Files by name, on this machine or, through fsspec, behind a URL."""

import glob
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from hebspace_cli.errors import HebspaceError, require_extra

STANDARD = "-"  # standard input or output
URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# An upload to these appears whole or not at all, and they have no real folders or renaming.
OBJECT_STORES = ("s3://", "s3a://", "gs://", "gcs://", "az://", "abfs://", "hf://")
# What stores call the value that changes with a file's content, best first.
VERSION_KEYS = ("ETag", "etag", "blob_id", "mtime", "LastModified", "last_modified", "created")


@dataclass(frozen=True)
class Stamp:
    """Enough to tell that a file changed, without reading it."""

    size: int
    version: str


def is_url(name: str) -> bool:
    return URL.match(name) is not None


def remote(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path within it."""
    require_extra("remote", "fsspec")
    from fsspec.core import url_to_fs

    try:
        # Other ranks write while we run, so a cached listing would be wrong.
        return url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise HebspaceError(f"{url}: {error}") from None


def canonical(name: str) -> str:
    """One spelling for each file, with links followed."""
    if name == STANDARD:
        return name
    return name.rstrip("/") if is_url(name) else Path(os.path.realpath(name)).as_posix()


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


def is_folder(name: str) -> bool:
    if not is_url(name):
        return name != STANDARD and Path(name).is_dir()
    system, path = remote(name)
    # A web server answers every address, so fsspec takes each for a folder.
    return not name.startswith("http") and system.isdir(path)


def is_stream(name: str) -> bool:
    """Whether this is a pipe, device or open descriptor: something to use in place, once."""
    if name == STANDARD or name.startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    try:
        mode = Path(name).stat().st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def stamp(name: str) -> Stamp | None:
    """`None` if there is no such file."""
    try:
        if is_url(name):
            system, path = remote(name)
            info = system.info(path)
            version = next((info[key] for key in VERSION_KEYS if info.get(key)), "")
            return Stamp(info["size"] or 0, str(version))
        status = os.fstat(0) if name == STANDARD else Path(name).stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Stamp(status.st_size, str(status.st_mtime_ns))


def open_input(name: str) -> IO[bytes]:
    """Unbuffered, so that a read from a pipe returns what has arrived."""
    if is_url(name):
        system, path = remote(name)
        return system.open(path, "rb", block_size=8 << 20)
    if name == STANDARD:
        return open(0, "rb", buffering=0, closefd=False)
    return Path(name).open("rb", buffering=0)


def write_small(name: str, data: bytes) -> None:
    if is_url(name):
        system, path = remote(name)
        system.pipe_file(path, data)
    else:
        Path(name).write_bytes(data)


def files_under(folder: str) -> Iterator[str]:
    """The relative names of a folder's files at any depth, less the hidden ones."""
    if is_url(folder):
        system, root = remote(folder)
        names = (path[len(root) :].lstrip("/") for path in system.find(root))
        return (name for name in names if _is_plain(name))
    return _walk(Path(folder), frozenset())


def files_matching(folder: str, pattern: str) -> Iterator[str]:
    """The relative names of the files that a glob matches; `**` crosses folders."""
    if is_url(folder):
        system, root = remote(folder)
        found = system.glob(join(root, pattern), detail=True)
        files = (path for path, info in found.items() if info["type"] == "file")
        return filter(_is_plain, (path[len(root) :].lstrip("/") for path in files))
    names = glob.iglob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (skips hidden)
    return (Path(name).as_posix() for name in names if not Path(folder, name).is_dir())


def _is_plain(name: str) -> bool:
    # A key such as `a/../../b` is legal in a bucket, and must not lead out of the output folder.
    return all(part and not part.startswith(".") for part in name.split("/"))


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[str]:
    real = folder.resolve()
    if real in ancestors:  # a link back to a folder that is being read
        return
    for entry in os.scandir(folder):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from (join(entry.name, n) for n in _walk(Path(entry), ancestors | {real}))
        else:
            yield entry.name
