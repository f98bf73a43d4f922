"""The patterns of `--protect`, which see each text as it was written."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from hebspace_cli.errors import HebspaceError
from hebspace_cli.spacing.guards.guard import Span, covered
from hebspace_cli.text.batch import Flags, Ints, Texts

SECONDS, SECONDS_PER_MEGABYTE = 2.0, 5.0  # what one pattern may take on one text


class Patterns(NamedTuple):
    compiled: tuple[Any, ...]

    @classmethod
    def of(cls, patterns: Collection[str]) -> "Patterns":
        return cls(tuple(map(_compile, patterns)))

    def cover(self, texts: Texts, positions: Ints, removes: Flags) -> Flags:
        """Which of the ascending edits fall inside a match."""
        rows = texts.rows_at(positions)
        # A text has no more characters than bytes, so its first byte can number its first one.
        characters = texts.offsets[rows] + texts.characters_before(positions)
        spans = [span for row in np.unique(rows).tolist() for span in self._spans(texts, row)]
        bounds = [b for start, end in spans if start < end for b in (2 * start + 1, 2 * end)]
        return covered(characters, removes, bounds)

    def _spans(self, texts: Texts, row: int) -> Iterator[Span]:
        start, end = texts.offsets[row : row + 2].tolist()
        text, limit = texts.decode(start, end), SECONDS + SECONDS_PER_MEGABYTE * (end - start) / 1e6
        for pattern in self.compiled:
            try:
                for match in pattern.finditer(text, timeout=limit, concurrent=True):
                    yield start + match.start(), start + match.end()
            except (TimeoutError, MemoryError):
                raise HebspaceError(
                    f"--protect {pattern.pattern!r}: too slow, stopped after {limit:.0f} s on one "
                    "text; simplify it, above all any repeat inside a repeat"
                ) from None


def _compile(pattern: str) -> Any:
    import regex  # late: it adds to every start

    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise HebspaceError(
            f"--protect {pattern!r}: invalid regular expression ({error}); "
            "correct it, or put a backslash before a literal sign"
        ) from None
