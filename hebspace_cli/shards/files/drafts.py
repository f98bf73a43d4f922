"""Writing a file so that, if it has its name, it is whole."""

# pathlib costs more than the system calls, and these run for every shard.
# ruff: noqa: PTH103, PTH105, PTH108, PTH116, PTH123
import hashlib
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, Self

from hebspace_cli.shards.files import access, hub_commits, storage
from hebspace_cli.shards.files.access import EVERYONE, Readers
from hebspace_cli.shards.files.failures import errors_named, scratch_errors
from hebspace_cli.shards.files.names import STANDARD, is_url

SAVED_AT_ONCE = 16 << 20


class _Discarded(Exception):
    pass


class Draft:
    """A file under a temporary name until `publish`. Leaving the `with` block discards it.

    Pipes and devices cannot be renamed, so they get each write at once. A URL's draft waits in
    the temporary folder.
    """

    def __init__(self, target: str | Path, readers: Readers = EVERYONE) -> None:
        self.target, self._readers = str(target), readers
        self.label = "standard output" if self.target == STANDARD else self.target
        self.folder: str | None = None  # where there is room for scratch files of its size
        self._renaming: tuple[str, str] | None = None  # a local draft, and the name it will get
        self._is_remote, self._unsaved = is_url(self.target), 0
        self._ending = ExitStack()  # an error that it sees aborts an upload
        try:
            with self._errors():
                self._file = self._ending.enter_context(self._open())
        except BaseException:
            self.discard()
            raise

    def _errors(self) -> Any:
        return scratch_errors(None) if self._is_remote else errors_named(self.label)

    def _open(self) -> IO[bytes]:
        if self.target == STANDARD:
            return open(1, "wb", buffering=0, closefd=False)
        if self._is_remote:
            import tempfile

            if hub_commits.is_repository(self.target):  # its fast uploads need a named file
                folder = self._ending.enter_context(tempfile.TemporaryDirectory(".hebspace"))
                return Path(folder, "draft").open("wb", buffering=0)
            return tempfile.TemporaryFile(buffering=0)
        final, replaced_mode = self.target, None
        if os.path.lexists(final):
            if storage.is_stream(final):
                return open(final, "ab", buffering=0)
            final = storage.canonical(final)
            with suppress(OSError):
                replaced_mode = os.stat(final).st_mode
        folder, name = os.path.split(final)
        self.folder = folder or "."
        # Random, so that two runs with one target never write into the same draft.
        draft = f"{self.folder}/{_prefix(name)}-{os.urandom(4).hex()}.partial"
        self._renaming = draft, final
        while True:
            try:
                descriptor = access.create(draft, self._readers, replaced_mode)
            except FileNotFoundError:
                os.makedirs(self.folder, exist_ok=True)
                descriptor = access.create(draft, self._readers, replaced_mode)
            if sys.platform != "win32":
                with suppress(OSError):  # some network disks have no locks
                    _lock(descriptor, wait=True)
            if os.fstat(descriptor).st_nlink:
                return open(descriptor, "wb", buffering=0)
            os.close(descriptor)  # another run swept it before it was locked

    def write(self, data: Any) -> None:
        # Unbuffered: a pipe gets each batch at once, and closing never waits for its reader.
        with self._errors():
            storage.write_all(self._file.fileno(), data)
        self._unsaved += len(data)
        if self._unsaved >= SAVED_AT_ONCE:
            self.start_saving()

    def start_saving(self) -> None:
        """Have the disk take what is written so far, so that `publish` waits less."""
        self._unsaved = 0
        if self._renaming and sys.platform == "linux":
            with suppress(OSError):  # it is only advice
                os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def publish(self) -> None:
        with errors_named(self.label):
            if self._renaming:
                os.fsync(self._file.fileno())
                # Windows renames no open file. Elsewhere, closing it first would drop its lock.
                if sys.platform == "win32":
                    self._file.close()
                os.replace(*self._renaming)
                self._renaming = None
            elif hub_commits.is_repository(self.target):
                hub_commits.upload(Path(self._file.name), self.target)
            elif self._is_remote:
                self._upload()
            self._ending.close()

    def _upload(self) -> None:
        first = self.target
        system, path = storage.remote(self.target)
        if not self.target.startswith(storage.OBJECT_STORES):
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
            folder, _, name = self.target.rpartition("/")
            first = f"{folder}/{_prefix(name)}-{os.urandom(4).hex()}.partial"
        first_path = storage.remote(first)[1]
        upload = system.open(first_path, "wb")

        # On the stack, so that Ctrl-C on another thread ends the upload too.
        @self._ending.push
        def abort(failure: type[BaseException] | None, *_: object) -> None:
            if failure:
                # Closing, as the garbage collector would, commits the part that was sent.
                with suppress(Exception):
                    upload.discard()
                with suppress(AttributeError):
                    upload.closed = True
                if first_path != path:
                    with suppress(Exception):
                        system.rm_file(first_path)

        storage.limit_remote(first, self._readers)
        self._file.seek(0)
        shutil.copyfileobj(self._file, upload, 1 << 20)
        upload.close()
        if first_path != path:
            system.mv(first_path, path)

    def discard(self) -> None:
        """Harmless after `publish`."""
        with suppress(_Discarded, OSError), self._ending:
            raise _Discarded
        if renaming := self._renaming:
            with suppress(OSError):
                os.unlink(renaming[0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


def sweep(targets: Iterable[str]) -> None:
    """Remove what a killed run left of these files. A live run holds a lock on each draft."""
    names: dict[str, list[str]] = defaultdict(list)
    for target in storage.canonical_names(t for t in targets if t != STANDARD and not is_url(t)):
        folder, _, name = target.rpartition("/")
        names[folder or "/"].append(name)
    for folder, ours in names.items():
        drafts = list(Path(folder).glob(".hebspace-*.partial"))
        prefixes = set(map(_prefix, ours)) if drafts else set()
        for draft in drafts:
            if draft.name.rpartition("-")[0] in prefixes:
                with suppress(OSError), ExitStack() as held:
                    if sys.platform != "win32":  # which removes no file that is open
                        _lock(held.enter_context(draft.open("ab")).fileno(), wait=False)
                    draft.unlink()


def _lock(descriptor: int, wait: bool) -> None:
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def digest(name: str) -> str:
    """A short stand-in for a name, which may already be as long as names can be."""
    return hashlib.sha256(name.encode("utf-8", "surrogatepass")).hexdigest()[:24]


def _prefix(name: str) -> str:
    return f".hebspace-{digest(name)}"
