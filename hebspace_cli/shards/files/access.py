"""Keeping whatever is made from a file no more readable than that file."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

GROUP_BITS, OTHER_BITS = 0o070, 0o007
EVERYONE_READS = stat.S_IRGRP | stat.S_IROTH


class Readers(NamedTuple):
    """Who may read a file, besides its owner."""

    everyone: bool = False
    group: int | None = None

    @classmethod
    def of(cls, mode: int, group: int | None) -> "Readers":
        if mode & EVERYONE_READS == EVERYONE_READS or not stat.S_ISREG(mode):
            return EVERYONE  # a pipe's mode says nothing of what flows through it
        return cls(group=group if mode & stat.S_IRGRP else None)

    def limit(self, mode: int) -> int:
        """`mode` for a file that belongs to `group`."""
        if self.everyone:
            return mode
        return mode & ~OTHER_BITS & ~(GROUP_BITS if self.group is None else 0)


EVERYONE, OWNER = Readers(everyone=True), Readers()  # the umask still applies


def shared_readers(each: Iterable[Readers]) -> Readers:
    """Those who may read all of several files."""
    limits = set(each) - {EVERYONE}
    return OWNER if len(limits) > 1 else next(iter(limits), EVERYONE)


def create(path: str | Path, readers: Readers, replaced_mode: int | None = None) -> int:
    """A new file's descriptor. At no moment can others than `readers` open it."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    wanted = 0o666 if replaced_mode is None else stat.S_IMODE(replaced_mode)
    descriptor = os.open(path, flags, (readers if readers.everyone else OWNER).limit(wanted))
    # Some disks have no modes, and a user may be outside the group: it then stays as it is.
    with suppress(OSError):
        if readers.group is not None:
            os.fchown(descriptor, -1, readers.group)
        if replaced_mode is not None:
            Path(path).chmod(readers.limit(wanted))
        elif readers.group is not None:
            Path(path).chmod(0o640 & ~_umask())
    return descriptor


@cache
def _umask() -> int:
    os.umask(mask := os.umask(0o077))  # it can be read only by setting it
    return mask
