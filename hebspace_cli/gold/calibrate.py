"""Accuracy between words as a function of the threshold, and choosing one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import cast

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.edits import Edit
from hebspace_cli.errors import HebspaceError
from hebspace_cli.fixer import Fixer
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import measures
from hebspace_cli.runtime.folder import ModelFolder, open_folder, write_manifest
from hebspace_cli.runtime.machine import usable_cores
from hebspace_cli.spacing.scorers import for_one_batch
from hebspace_cli.spacing.splits import logit, sigmoid
from hebspace_cli.text.batch import Texts

THRESHOLDS = (
    *(0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.96, 0.97, 0.98),
    *(0.985, 0.99, 0.993, 0.995, 0.997, 0.998, 0.999, 0.9995, 0.9999),
)
FLOOR = THRESHOLDS[0]
BATCH_ROWS = 2000
SMOOTHING = 0.5  # in logits


@dataclass(frozen=True)
class Point:
    threshold: float
    precision: float
    recall: float
    f1: float
    wrong_per_10k: float


def calibrate(folder: ModelFolder, pairs: Sequence[Pair]) -> ModelFolder:
    """Store the threshold that suits `pairs`, with the screen and filters on as in `fix`."""
    fixer = Fixer(model=folder.path, threads=usable_cores())
    threshold = choose_threshold(pairs, graded_edits(fixer, [pair.input for pair in pairs]))
    return _reseal(replace(folder, threshold=threshold))


def calibrate_judge(folder: ModelFolder, pairs: Sequence[Pair]) -> ModelFolder:
    """Store a judge's weights for the bundled model, refined on the close calls of `pairs`."""
    from hebspace_cli.spacing.hub.judge import fitting  # late: it loads tokenizers

    def truth(row: int, offset: int) -> bool | None:
        return offset in pairs[row].gaps if pairs[row].scored([offset]) else None

    pipeline = Fixer(judge=folder.path, threads=usable_cores()).load()
    scorer = cast(fitting.JudgedScorer, pipeline.scorer)
    texts, bar = [pair.input for pair in pairs], float(logit(pipeline.threshold))
    examples = fitting.examples(scorer, pipeline.lexicon, texts, truth, bar)
    if pairs and not len(examples.right):
        raise HebspaceError("no labelled row holds a close call for the judge; add more rows")
    weights = fitting.fit(examples, scorer.weights, fitting.FITTED)._asdict()
    stored = {fitting.weights_key(open_folder(None)): weights}
    return _reseal(replace(folder, settings={**folder.settings, "weights": stored}))


def _reseal(folder: ModelFolder) -> ModelFolder:
    return write_manifest(
        folder.path,
        name=folder.name,
        kind=folder.kind,
        threshold=folder.threshold,
        settings=folder.settings,
        files=folder.checksums,
    )


def graded_edits(fixer: Fixer, texts: Sequence[str]) -> list[list[Edit]]:
    """Each text's edits, scored by the highest threshold at which `fixer` makes them.

    The model's own score would not do: the filters' bars, and which gaps get a second look,
    move with the threshold. So the pipeline runs at each of THRESHOLDS.
    """
    pipeline = fixer.load()
    graded: list[dict[int, Edit]] = [{} for _ in texts]
    for start in range(0, len(texts), BATCH_ROWS):
        batch = Texts.of(texts[start : start + BATCH_ROWS])
        scorer = for_one_batch(pipeline.scorer)
        for threshold, above in pairwise((*THRESHOLDS, 1.0)):
            found = replace(pipeline, threshold=threshold, scorer=scorer).find(batch).by_text(batch)
            for row, edits in enumerate(found, start):
                for edit in edits:
                    if edit.applied:
                        grade = min(max(edit.score, threshold), above - 1e-6)
                        graded[row][edit.offset] = replace(edit, score=grade)
    return [list(edits.values()) for edits in graded]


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
    grid = np.linspace(logit(2 * FLOOR), logit(THRESHOLDS[-1]), 229)

    def made(scores: NDArray[np.float64]) -> NDArray[np.float64]:
        logits = logit(scores)
        return np.array([sigmoid((logits - at) / SMOOTHING).sum() for at in grid])

    found = made(right)
    f_half = 1.25 * found / (found + made(wrong) + 0.25 * gaps)
    # Where a range of thresholds does equally well, its middle is the safest.
    best = grid[f_half >= 0.999 * f_half.max()]
    return round(float(sigmoid(best[len(best) // 2])), 4)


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
