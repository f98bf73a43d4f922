"""Copies of this process, each with a GIL of its own. They share the loaded model's memory."""

import ctypes
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from hebspace_cli.errors import HebspaceError
from hebspace_cli.fixer import Fixer
from hebspace_cli.shards.files.failures import EndOfRun

SET_PARENT_DEATH_SIGNAL = 1  # for prctl


def can_fork(fixer: Fixer) -> bool:
    """Elsewhere a process starts from nothing, and a hub model's time is not in Python."""
    return sys.platform == "linux" and fixer.load().is_light


class Channel:
    """Objects both ways, through two pipes. What the other side raised is raised on receipt."""

    def __init__(self, reading: int, writing: int) -> None:
        self._in, self._out = os.fdopen(reading, "rb"), os.fdopen(writing, "wb")

    def send(self, message: Any) -> None:
        try:
            pickle.dump(message, self._out, protocol=5)
            self._out.flush()
        except BrokenPipeError:
            raise _killed() from None

    def receive(self) -> Any:
        try:
            message = pickle.load(self._in)
        except (EOFError, pickle.UnpicklingError):
            raise _killed() from None
        if isinstance(message, Exception):
            raise message
        return message

    def close(self) -> None:
        self._in.close()
        with suppress(BrokenPipeError):
            self._out.close()


def _killed() -> EndOfRun:
    return EndOfRun(
        "a worker process was killed, perhaps for lack of memory; "
        "run the command again, with fewer --workers"
    )


class Fork(Channel):
    """Runs `serve` with this channel's other end. It ends with the `with` block, or with us."""

    def __init__(self, serve: Callable[[Channel], None]) -> None:
        (its_in, our_out), (our_in, its_out), parent = os.pipe(), os.pipe(), os.getpid()
        # Until the copy has its own handlers, a signal would send it on through our `with` blocks.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        try:
            self._pid = os.fork()
            if not self._pid:
                try:
                    _adopt(parent, mask)
                    _serve(serve, Channel(its_in, its_out))
                    os._exit(0)
                finally:  # `_stop` may raise at any point, but only once
                    os._exit(1)
        except OSError as error:
            raise HebspaceError(
                f"cannot start a worker process ({error.strerror}); pass fewer --workers"
            ) from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.close(its_in)
        os.close(its_out)
        super().__init__(our_in, our_out)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Where SIGCHLD is ignored, the system has cleared away a process that has ended.
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._pid, signal.SIGTERM)
            os.waitpid(self._pid, 0)  # while it removes its drafts
        self.close()


def _adopt(parent: int, mask: set[Any]) -> None:
    """Leave Ctrl-C to the parent, which then sends SIGTERM, and die when it does."""
    ctypes.CDLL(None).prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _stop)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler sends one too
    raise KeyboardInterrupt


def _serve(serve: Callable[[Channel], None], channel: Channel) -> None:
    try:
        serve(channel)
    except Exception as error:
        if not isinstance(error, HebspaceError):
            import traceback

            error.add_note(traceback.format_exc())
        channel.send(error)
