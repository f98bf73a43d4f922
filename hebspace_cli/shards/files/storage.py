"""Files by name, on this machine or, through fsspec, behind a URL."""

# pathlib costs more than the system calls, and these run for every shard.
# ruff: noqa: PTH108, PTH114, PTH116
import os
import re
import stat
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import IO, Any, NamedTuple

from msgspec import Struct

from hebspace_cli.errors import HebspaceError, require_extra
from hebspace_cli.shards.files import access
from hebspace_cli.shards.files.access import EVERYONE, Readers
from hebspace_cli.shards.files.failures import errors_named
from hebspace_cli.shards.files.globs import Glob
from hebspace_cli.shards.files.names import STANDARD, is_url, is_web, join, without_query

# An upload to these appears whole or not at all, and they have no real folders or renaming.
OBJECT_STORES = ("s3://", "s3a://", "gs://", "gcs://", "az://", "abfs://", "hf://")
# What stores call the value that changes with a file's content, best first.
VERSION_KEYS = (
    "ETag",
    "etag",
    "blob_id",
    "mtime",
    "LastModified",
    "Last-Modified",
    "last_modified",
    "created",
)
CHAIN = re.compile(r"::([a-z]+::)*[A-Za-z][A-Za-z0-9+.-]+://")  # as in zip://a.txt::s3://b/c.zip
REMOTE_BLOCK = 8 << 20
# Hidden folders that can be larger than the corpus, and hold none of it.
NEVER_ENTERED = (".git", ".snapshot", ".snapshots", ".zfs")


class Stamp(Struct, frozen=True):
    """Enough to tell that a file changed, without reading it."""

    size: int
    version: str


class Entry(NamedTuple):
    """What one question to a store, or one line of a listing, tells."""

    stamp: Stamp | None  # None if nothing is there, or a broken link
    readers: Readers = EVERYONE
    is_folder: bool = False


def remote(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path within it."""
    require_extra("remote", "fsspec")
    from fsspec.core import url_to_fs

    try:
        if is_web(url):
            from hebspace_cli.shards.files.web import web_system

            return web_system(url), url
        if CHAIN.search(url):
            return _chained(url)
        # fsspec takes any `::` for a chain, though a key may hold one. Other ranks write while we
        # run, so a cached listing would be wrong.
        system, _ = url_to_fs(url.partition("::")[0], use_listings_cache=False)
        return system, system._strip_protocol(url)
    except (ImportError, ValueError) as error:
        raise HebspaceError(f"{without_query(url)}: {error}") from None


@lru_cache(16)  # an archive's file system closes its files when it is dropped
def _chained(url: str) -> tuple[Any, str]:
    from fsspec.core import url_to_fs

    return url_to_fs(url, use_listings_cache=False)


def canonical(name: str) -> str:
    """One spelling for each file, with links followed."""
    if name == STANDARD:
        return name
    return name.rstrip("/") if is_url(name) else os.path.realpath(name).replace(os.sep, "/")


def canonical_names(names: Iterable[str]) -> Iterator[str]:
    """`canonical` of each, looking up each folder once."""
    real_folder = cache(canonical)
    for name in names:
        folder, _, last = name.rpartition("/")
        is_plain = folder and last.strip(".") and not is_url(name) and not os.path.islink(name)
        yield join(real_folder(folder), last) if is_plain else canonical(name)


def look_up(name: str) -> Entry:
    try:
        if is_url(name):
            system, path = remote(name)
            return _remote_entry(system.info(path))
        return _local_entry(os.fstat(0) if name == STANDARD else os.stat(name))
    except (FileNotFoundError, NotADirectoryError):
        return Entry(None)


def _local_entry(status: os.stat_result) -> Entry:
    readers = Readers.of(status.st_mode, status.st_gid)
    found = Stamp(status.st_size, str(status.st_mtime_ns))
    return Entry(found, readers, stat.S_ISDIR(status.st_mode))


def _remote_entry(info: dict[str, Any]) -> Entry:
    version = next((info[key] for key in VERSION_KEYS if info.get(key)), "")
    # A group's number means nothing on another machine.
    readers = Readers.of(mode, None) if isinstance(mode := info.get("mode"), int) else EVERYONE
    return Entry(Stamp(info["size"] or 0, str(version)), readers, info["type"] == "directory")


def stamp(name: str) -> Stamp | None:
    """`None` if there is no such file."""
    return look_up(name).stamp


def is_folder(name: str) -> bool:
    return name != STANDARD and look_up(name).is_folder


def is_stream(name: str) -> bool:
    """Whether this is a pipe, device or open descriptor: something to use in place, once."""
    if name == STANDARD or name.startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    try:
        mode = os.stat(name).st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def open_input(name: str) -> IO[bytes]:
    """Unbuffered, so that a read from a pipe returns what has arrived."""
    if is_url(name):
        system, path = remote(name)
        if is_web(name):
            from hebspace_cli.shards.files.web import open_web

            return open_web(system, path, REMOTE_BLOCK)
        return system.open(path, "rb", block_size=REMOTE_BLOCK)
    return open(0 if name == STANDARD else name, "rb", buffering=0, closefd=name != STANDARD)


def write_small(name: str, data: bytes, readers: Readers = EVERYONE) -> None:
    if is_url(name):
        system, path = remote(name)
        system.pipe_file(path, data)
        limit_remote(name, readers)
    else:
        try:
            descriptor = access.create(name, readers)
        except FileExistsError:
            os.unlink(name)
            descriptor = access.create(name, readers)
        try:
            write_all(descriptor, data)
        finally:
            os.close(descriptor)


def write_all(descriptor: int, data: Any) -> None:
    rest = memoryview(data)
    while len(rest):
        rest = rest[os.write(descriptor, rest) :]


def limit_remote(url: str, readers: Readers) -> None:
    """Where a store's files have modes, as over SFTP. A bucket's own policy decides elsewhere."""
    system, path = remote(url)
    change_mode = getattr(getattr(system, "ftp", system), "chmod", None)
    if change_mode and not readers.everyone and not url.startswith(OBJECT_STORES):
        change_mode(path, 0o600)


def files_under(folder: str) -> dict[str, Stamp | None]:
    """A folder's files at any depth, less the hidden ones, by their relative names."""
    return {name: entry.stamp for name, entry in listing(folder, "**").items()}


def listing(folder: str, pattern: str | None = None) -> dict[str, Entry]:
    """The files that a glob matches, by their relative names; with no glob, hidden ones too."""
    if not is_url(folder):
        return dict(_walk(folder, Glob.of(pattern) if pattern else None, frozenset()))
    system, root = remote(folder)
    if pattern in (None, "**"):
        found = system.find(root, detail=True)
    else:
        found = system.glob(join(root, pattern), detail=True)
    named = ((path[len(root) :].lstrip("/"), info) for path, info in found.items())
    return {
        name: _remote_entry(info)
        for name, info in named
        # A key such as `a/../../b` is legal in a bucket, and must not lead out of the output.
        if info["type"] != "directory"
        and all(part.strip(".") for part in name.split("/"))
        and not (pattern and is_hidden(name))
    }


def is_hidden(name: str) -> bool:
    return "/." in f"/{name}"


def _walk(folder: str, glob: Glob | None, above: frozenset[str]) -> Iterator[tuple[str, Entry]]:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a folder that is being read
        return
    with errors_named(folder), os.scandir(folder) as entries:
        children = list(entries)
    for child in children:
        rest = glob and glob.after(child.name)
        if rest and not rest.options:
            continue
        hidden = not glob and child.name.startswith(".")
        try:
            entry = _local_entry(child.stat(follow_symlinks=not hidden))
        except OSError:
            entry = Entry(None)  # it fails when it is read, with the cause
        if not entry.is_folder:
            if not rest or rest.is_matched:
                yield child.name, entry
        elif hidden:
            if child.name not in NEVER_ENTERED:
                yield from _hidden_files(folder, child.path)
        elif not rest or rest.goes_on:
            for name, inner in _walk(child.path, rest, above | {real}):
                yield f"{child.name}/{name}", inner


def _hidden_files(parent: str, folder: str) -> Iterator[tuple[str, Entry]]:
    """These are only counted, so a folder that cannot be read is no error."""
    for inner, _, names in os.walk(folder):
        prefix = os.path.relpath(inner, parent).replace(os.sep, "/")
        yield from ((f"{prefix}/{name}", Entry(None)) for name in names)
