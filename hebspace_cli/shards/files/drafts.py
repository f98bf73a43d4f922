"""Writing a file so that, if it has its name, it is whole."""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.failures import errors_named


class Draft:
    """A file under a temporary name until `publish`. Leaving the `with` block discards it.

    Pipes and devices cannot be renamed, so they get each write at once.
    """

    def __init__(self, target: str | Path) -> None:
        self.target = str(target)
        self.label = "standard output" if self.target == storage.STANDARD else self.target
        self.folder: Path | None = None  # where there is room for scratch files of its size
        self._temporary: Path | None = None
        with errors_named(self.label):
            self._file = self._open()

    def _open(self) -> IO[bytes]:
        if self.target == storage.STANDARD:
            return open(1, "wb", buffering=0, closefd=False)
        if storage.is_url(self.target):
            import tempfile

            return tempfile.TemporaryFile(buffering=0)
        if storage.is_stream(self.target):
            return Path(self.target).open("ab", buffering=0)
        self._final = Path(storage.canonical(self.target))
        self.folder = self._final.parent
        self.folder.mkdir(parents=True, exist_ok=True)
        self._temporary = self.folder / _temporary_name(self._final.name)
        file = self._temporary.open("xb", buffering=0)
        with suppress(OSError):  # a private file stays private when it is replaced
            shutil.copymode(self._final, self._temporary)
        return file

    def write(self, data: Any) -> None:
        # Unbuffered: a pipe gets each batch at once, and closing never waits for its reader.
        rest = memoryview(data)
        with errors_named(self.label):
            while len(rest):
                rest = rest[os.write(self._file.fileno(), rest) :]

    def publish(self) -> None:
        with errors_named(self.label):
            if storage.is_url(self.target):
                self._upload()
            if self._temporary:
                os.fsync(self._file.fileno())
            self._file.close()
            if self._temporary:
                self._temporary.replace(self._final)
                self._temporary = None

    def _upload(self) -> None:
        system, path = storage.remote(self.target)
        folder, _, name = path.rpartition("/")
        first = path
        if not self.target.startswith(storage.OBJECT_STORES):
            system.makedirs(folder, exist_ok=True)
            first = storage.join(folder, _temporary_name(name))
        self._file.seek(0)
        upload = system.open(first, "wb")
        try:
            shutil.copyfileobj(self._file, upload, 1 << 20)
        except BaseException:
            # Closing, as `with` or the garbage collector would, commits the part that was sent.
            with suppress(Exception):
                upload.discard()
            with suppress(AttributeError):
                upload.closed = True
            raise
        upload.close()
        if first != path:
            system.mv(first, path)

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        if self._temporary:
            with suppress(OSError):
                self._temporary.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


def sweep(targets: Iterable[str]) -> None:
    """Remove what a killed run left of these files, and of no others: ranks share folders."""
    prefixes: dict[Path, set[str]] = defaultdict(set)
    for target in targets:
        if not storage.is_url(target) and not storage.is_stream(target):
            path = Path(storage.canonical(target))
            prefixes[path.parent].add(_prefix(path.name))
    for folder, ours in prefixes.items():
        for draft in folder.glob(".hebspace-*.partial"):
            if draft.name.rpartition("-")[0] in ours:
                with suppress(OSError):
                    draft.unlink()


def digest(name: str) -> str:
    """A short stand-in for a name, which may already be as long as names can be."""
    return hashlib.sha256(name.encode("utf-8", "surrogatepass")).hexdigest()[:24]


def _prefix(name: str) -> str:
    return f".hebspace-{digest(name)}"


def _temporary_name(name: str) -> str:
    # Random, so that two runs with one output never write into the same draft.
    return f"{_prefix(name)}-{os.urandom(4).hex()}.partial"
