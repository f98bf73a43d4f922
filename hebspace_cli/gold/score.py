"""Scoring insertion offsets, between words and beside punctuation apart."""

import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from hebspace_cli.gold.pairs import Pair
from hebspace_cli.text.batch import Ints

RESAMPLES = 1000
PAST_WORD = re.compile("[^\u0591-\u05f4\"']")


def measures(right: Any, wrong: Any, missed: Any, words: Any) -> dict[str, Any]:
    """Of numbers or arrays. A measure with nothing to divide by is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "precision": np.divide(right, right + wrong),
            "recall": np.divide(right, right + missed),
            "f1": np.divide(2 * right, 2 * right + wrong + missed),
            "wrong_per_10k": np.divide(10_000 * wrong, words),
        }


@dataclass(frozen=True)
class Tally:
    """One kind of insertion. Each document has a row: right, wrong, missed, words."""

    rows: Ints

    @property
    def right(self) -> int:
        return int(self.rows[:, 0].sum())

    @property
    def wrong(self) -> int:
        return int(self.rows[:, 1].sum())

    @property
    def missed(self) -> int:
        return int(self.rows[:, 2].sum())

    def measures(self) -> dict[str, float]:
        return {name: float(value) for name, value in measures(*self.rows.sum(axis=0)).items()}

    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% bootstrap intervals over documents."""
        # Drawing how often each distinct row comes up costs the same for any number of rows.
        distinct, counts = np.unique(self.rows, axis=0, return_counts=True)
        draws = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), RESAMPLES)
        intervals = {}
        for name, values in measures(*(draws @ distinct).T).items():
            known = values[np.isfinite(values)]
            low, high = np.quantile(known, [0.025, 0.975]) if len(known) else (np.nan, np.nan)
            intervals[name] = (float(low), float(high))
        return intervals


@dataclass(frozen=True)
class Score:
    words: Tally
    punctuation: Tally | None  # not scored where no such space is labelled, as in a dense set
    rows: int
    exact: int  # rows with no wrong and no missed space of either kind
    rare_words: int
    rare_words_split: int


def score(pairs: Sequence[Pair], predictions: Iterable[Iterable[int]]) -> Score:
    """`predictions` holds, for each pair, the offsets of `input` that got a space."""
    counts = np.zeros((2, len(pairs), 4), np.int64)  # punctuation, then words
    split = 0
    for row, (pair, offsets) in enumerate(zip(pairs, predictions, strict=True)):
        outcomes = _outcomes(pair, offsets)
        for column, group in enumerate(outcomes):
            for offset in group:
                counts[int(pair.between_words(offset)), row, column] += 1
        counts[:, row, 3] = pair.word_count
        split += pair.word is not None and bool(outcomes[1])
    punctuation, words = map(Tally, counts)
    return Score(
        words,
        punctuation if punctuation.right + punctuation.missed else None,
        rows=len(pairs),
        exact=int((counts[:, :, 1:3].sum(axis=(0, 2)) == 0).sum()),
        rare_words=sum(pair.word is not None for pair in pairs),
        rare_words_split=split,
    )


def distinct_splits(pairs: Sequence[Pair], predictions: Iterable[Iterable[int]]) -> list[int]:
    """Right, wrong and missed between words, each split once: menus repeat on every page."""
    groups: list[set[tuple[str, ...]]] = [set(), set(), set()]
    for pair, offsets in zip(pairs, predictions, strict=True):
        for group, outcome in zip(groups, _outcomes(pair, offsets), strict=True):
            for at in filter(pair.between_words, outcome):
                sides = pair.input[at - 1 :: -1], pair.input[at:]
                group.add(tuple(PAST_WORD.split(side, maxsplit=1)[0] for side in sides))
    return list(map(len, groups))


def _outcomes(pair: Pair, offsets: Iterable[int]) -> tuple[Set[int], ...]:
    """The right, the wrong and the missed."""
    gold, found = pair.scored(pair.gaps), pair.scored(offsets)
    return found & gold, found - gold, gold - found


def pool(scores: Sequence[Score]) -> Score:
    """Several sets as one."""
    punctuation = [each.punctuation.rows for each in scores if each.punctuation]
    return Score(
        Tally(np.concatenate([each.words.rows for each in scores])),
        Tally(np.concatenate(punctuation)) if punctuation else None,
        rows=sum(each.rows for each in scores),
        exact=sum(each.exact for each in scores),
        rare_words=sum(each.rare_words for each in scores),
        rare_words_split=sum(each.rare_words_split for each in scores),
    )
