"""Turning whatever went wrong with a file into one line that names it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from hebspace_cli.errors import HebspaceError


class EndOfRun(HebspaceError):
    """Such as a full disk: every later shard would fail too."""


class Unreadable(Exception):
    """A cause and the way out, from code that does not know which file it is reading."""


def explain(name: str, error: Exception) -> HebspaceError:
    if isinstance(error, HebspaceError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return EndOfRun(f"{name}: {error.strerror}; free some space and run the command again")
    if isinstance(error, Unreadable):
        cause = str(error)
    elif isinstance(error, PermissionError) and error.strerror:
        cause = f"{error.strerror}; check its permissions and those of its folder"
    elif isinstance(error, OSError) and error.strerror:
        cause = error.strerror
    else:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}".removesuffix(": ")
        if type(error).__module__.startswith("aiohttp"):
            cause += "; check the address and the connection, and run the command again"
    return HebspaceError(f"{name}: {cause}")


class errors_named:
    """Remote stores, codecs and Arrow each raise their own kinds, so this takes them all.

    A class, since every write passes through it, and a generator costs several times as much.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, BrokenPipeError | HebspaceError):
            raise explain(self._name, error) from error


@contextmanager
def scratch_errors(folder: str | None) -> Iterator[None]:
    """Blames the folder of a scratch file, and not the shard. `None` is the temporary folder."""
    try:
        yield
    except OSError as error:
        if folder:
            raise explain(folder, error) from error
        import tempfile

        kind = EndOfRun if error.errno in (errno.ENOSPC, errno.EDQUOT) else HebspaceError
        raise kind(
            f"the temporary folder {tempfile.tempdir or ''}: {error.strerror or error}; "
            "free some space there, or set TMPDIR to another folder"
        ) from error
