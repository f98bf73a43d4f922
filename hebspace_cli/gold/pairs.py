"""Labelled pairs: a text, and the same text with its missing spaces restored."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hebspace_cli.text.patterns import LETTER, WORD_END, count_words

BETWEEN_WORDS = re.compile(f"(?<={WORD_END})(?={LETTER})")


@dataclass(frozen=True)
class Pair:
    input: str
    output: str
    unsure: tuple[tuple[int, int], ...] = ()  # spans of `input` inside which nothing is scored
    word: str | None = None  # a rare word of `input` that must stay whole

    @cached_property
    def gaps(self) -> list[int]:
        """The offsets of `input` that lack a space."""
        offsets = insertions(self.input, self.output)
        if offsets is None:
            raise ValueError("`output` is not `input` with spaces added")
        return offsets

    @cached_property
    def word_count(self) -> int:
        return count_words(self.input)

    def scored(self, offsets: Iterable[int]) -> set[int]:
        return {at for at in offsets if not any(start < at < end for start, end in self.unsure)}

    def between_words(self, offset: int) -> bool:
        return BETWEEN_WORDS.match(self.input, offset) is not None


def insertions(before: str, after: str) -> list[int] | None:
    """The offsets of `before` at which `after` has new spaces; `None` if more than that changed."""
    offsets: list[int] = []
    at = 0
    for character in after:
        if before.startswith(character, at):
            at += 1
        elif character != " ":
            return None
        elif at not in offsets[-1:]:
            offsets.append(at)
    return offsets if at == len(before) else None


def pair_of(row: Any) -> Pair:
    """Check one decoded row; a `ValueError` says what is wrong with it."""
    if not isinstance(row, dict) or not all(
        isinstance(row.get(k), str) for k in ("input", "output")
    ):
        raise ValueError("a row needs the strings `input` and `output`")
    try:
        unsure = tuple((int(start), int(end)) for start, end in row.get("unsure") or ())
    except (TypeError, ValueError, OverflowError):
        raise ValueError("`unsure` must be a list of [start, end] offsets") from None
    word = row.get("word")
    pair = Pair(row["input"], row["output"], unsure, word if isinstance(word, str) else None)
    pair.gaps  # noqa: B018 (checks the pair now, while its line is known)
    return pair
