"""Matching a glob one folder at a time, so that a walk enters only those that can match."""

from fnmatch import fnmatch
from functools import reduce
from typing import NamedTuple


class Glob(NamedTuple):
    """`**` crosses folders. As in a shell, a hidden name matches only a dot that is written out."""

    options: frozenset[tuple[str, ...]]  # each is what may be left of the pattern

    @classmethod
    def of(cls, pattern: str) -> "Glob":
        return cls(frozenset([tuple(part for part in pattern.split("/") if part not in ("", "."))]))

    def after(self, name: str) -> "Glob":
        """What is left to match, past a file or folder of this name."""
        hidden, left = name.startswith("."), set()
        for parts in self.options:
            while parts and parts[0] == "**":
                if not hidden:
                    left.update([parts] if parts[1:] else [parts, ()])
                parts = parts[1:]
            if parts and fnmatch(name, parts[0]) and (not hidden or parts[0].startswith(".")):
                left.add(parts[1:])
        return Glob(frozenset(left))

    @property
    def is_matched(self) -> bool:
        return () in self.options

    @property
    def goes_on(self) -> bool:
        return any(self.options)

    def matches(self, path: str) -> bool:
        return reduce(Glob.after, path.split("/"), self).is_matched
