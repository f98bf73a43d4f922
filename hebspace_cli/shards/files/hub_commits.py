"""Writing to a Hugging Face repository, which takes only 128 commits an hour.

Each file is uploaded when it is whole, and one commit names all that were uploaded since the last.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.failures import errors_named

SECONDS_APART = 60  # for all ranks together
MOST_FILES, MOST_HELD_BYTES = 1000, 256 << 20  # in one commit


def is_repository(name: str) -> bool:
    return name.startswith("hf://") and not name.startswith("hf://buckets/")


class _Waiting:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._last_commit = seconds, time.monotonic()
        self._lock = threading.RLock()
        self._files: dict[str, tuple[Any, Any]] = {}  # by URL: its place and its operation
        self._actions: list[Callable[[], None]] = []

    def add(self, url: str, place: Any, operation: Any) -> None:
        with self._lock:
            self._files[url] = place, operation
            held = sum(len(operation.path_or_fileobj) for _, operation in self._files.values())
            is_full = len(self._files) >= MOST_FILES or held >= MOST_HELD_BYTES
            if is_full or time.monotonic() - self._last_commit >= self._seconds:
                self.commit()

    def postpone(self, action: Callable[[], None]) -> bool:
        with self._lock:
            if self._files:
                self._actions.append(action)
            return bool(self._files)

    def commit(self) -> None:
        """If it fails, the files go on waiting for the next try."""
        with self._lock:
            self._last_commit = time.monotonic()
            urls = defaultdict(list)
            for url, (place, _) in self._files.items():
                urls[place.repo_id, place.repo_type, place.revision].append(url)
            for (repository, kind, revision), chosen in urls.items():
                with errors_named(chosen[0]):
                    system, _ = storage.remote(chosen[0])
                    _api(system).create_commit(
                        repository,
                        [self._files[url][1] for url in chosen],
                        commit_message="Restore missing spaces",
                        repo_type=kind,
                        revision=revision,
                    )
                    system.invalidate_cache()
                for url in chosen:
                    del self._files[url]
            while self._actions:
                self._actions.pop(0)()


_waiting = _Waiting(0)


@contextmanager
def gathered(ranks: int) -> Iterator[None]:
    """Within this block files wait for a commit. If the block fails, they are not published."""
    global _waiting
    _waiting = _Waiting(SECONDS_APART * ranks)
    try:
        yield
        _waiting.commit()
    finally:
        _waiting = _Waiting(0)


def once_stored(action: Callable[[], None]) -> None:
    """Call `action` when every file that has been published so far is in its store."""
    if not _waiting.postpone(action):
        action()


def upload(file: Path, url: str) -> None:
    """`file` may be removed afterwards."""
    from huggingface_hub import CommitOperationAdd

    system, path = storage.remote(url)
    place = system.resolve_path(path)
    operation = CommitOperationAdd(place.path_in_repo, file)
    _api(system).preupload_lfs_files(
        place.repo_id, [operation], repo_type=place.repo_type, revision=place.revision
    )
    if operation.path_or_fileobj:  # a small file travels in the commit itself
        operation.path_or_fileobj = file.read_bytes()
    _waiting.add(url, place, operation)


def _api(system: Any) -> Any:
    from huggingface_hub import HfApi

    return HfApi(system.endpoint, system.token)
