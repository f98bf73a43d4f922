"""Accuracy between words as a function of the threshold, and choosing one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import measures
from hebspace_cli.spacing.edits import Edit

# Run a `Fixer` at this threshold to get the edits that a sweep needs.
FLOOR = 0.05
THRESHOLDS = (
    *(step / 100 for step in range(5, 100)),
    *(0.993, 0.995, 0.997, 0.998, 0.999, 0.9995, 0.9999),
)
SMOOTHING = 0.5  # in logits


@dataclass(frozen=True)
class Point:
    threshold: float
    precision: float
    recall: float
    f1: float
    wrong_per_10k: float


def sweep(
    pairs: Sequence[Pair],
    edits_per_pair: Iterable[Iterable[Edit]],
    thresholds: Iterable[float] = THRESHOLDS,
) -> list[Point]:
    right, wrong, gaps = _scores(pairs, edits_per_pair)
    words = sum(pair.word_count for pair in pairs)
    points = []
    for threshold in thresholds:
        found = (right >= threshold).sum()
        values = measures(found, (wrong >= threshold).sum(), gaps - found, words)
        points.append(Point(threshold, **{name: float(value) for name, value in values.items()}))
    return points


def best_f1(points: Iterable[Point]) -> Point:
    return max(points, key=lambda point: np.nan_to_num(point.f1))


def choose_threshold(pairs: Sequence[Pair], edits_per_pair: Iterable[Iterable[Edit]]) -> float:
    """The threshold with the best F0.5, which weighs a wrong split as four missed ones.

    An edit near a threshold counts as partly made, so that no single example decides.
    """
    right, wrong, gaps = _scores(pairs, edits_per_pair)
    if not gaps:
        raise HebspaceError("no labelled row lacks a space between words; add some that do")
    if not len(right):
        raise HebspaceError("the model finds none of the labelled spaces; train it further")
    grid = np.linspace(_logit(2 * FLOOR), _logit(THRESHOLDS[-1]), 229)

    def made(scores: NDArray[np.float64]) -> NDArray[np.float64]:
        logits = _logit(scores)
        return np.array([_sigmoid((logits - at) / SMOOTHING).sum() for at in grid])

    found = made(right)
    f_half = 1.25 * found / (found + made(wrong) + 0.25 * gaps)
    # Where a range of thresholds does equally well, its middle is the safest.
    best = grid[f_half >= 0.999 * f_half.max()]
    return round(float(_sigmoid(best[len(best) // 2])), 4)


def _scores(
    pairs: Sequence[Pair], edits_per_pair: Iterable[Iterable[Edit]]
) -> tuple[NDArray[np.float64], NDArray[np.float64], int]:
    """The scores of right and of wrong splits between words, and how many spaces are missing."""
    right: list[float] = []
    wrong: list[float] = []
    gaps = 0
    for pair, edits in zip(pairs, edits_per_pair, strict=True):
        gold = set(filter(pair.between_words, pair.scored(pair.gaps)))
        gaps += len(gold)
        for edit in edits:
            if edit.applied and pair.between_words(edit.offset) and pair.scored([edit.offset]):
                # A rule applies at any threshold.
                confidence = 1.0 if edit.source == "rule" else edit.score
                (right if edit.offset in gold else wrong).append(confidence)
    return np.array(right), np.array(wrong), gaps


def _logit(probability: ArrayLike) -> NDArray[np.float64]:
    clipped = np.clip(probability, 1e-7, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))


def _sigmoid(logit: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-logit))
