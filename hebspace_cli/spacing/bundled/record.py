"""The record stage: how much likelier a word is to be glued, in the light of its surroundings.

Glue comes in clusters, the parts of a glued word often stand alone nearby, and Yiddish only looks
glued. A small network, fitted on records of every rate of glue, weighs such signs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.runtime.kernels import helper, inline, int32, int64, kernel
from hebspace_cli.spacing.bundled.context import count_foreign, part_key
from hebspace_cli.spacing.bundled.perceptron import HIDDEN, Perceptron, activate, answer
from hebspace_cli.spacing.bundled.screen import GLUED, HERE
from hebspace_cli.spacing.bundled.windows import Proposals
from hebspace_cli.text.batch import Bytes, Floats
from hebspace_cli.text.keys import Key, Keys
from hebspace_cli.text.words import Indexes, Words

REACH, CLOSE_REACH = 1200, 60  # symbols on each side
CLEAR, LIKELY = 5.0, 1.5  # first-pass logits
# Each is the log of one more than a count within REACH.
COUNTS = (
    "symbols clear_gaps likely_gaps doubtful_gaps close_symbols close_gaps own_gaps ruled_gaps "
    "repeats left_echoes right_echoes spaced_echoes foreign_words"
)
RECORD_FEATURES = np.dtype([(name, np.float32) for name in COUNTS.split()])
COLUMNS = np.arange(len(RECORD_FEATURES.names or ()))
LOGS = np.log1p(np.arange(2 * REACH + 1))


class Record(NamedTuple):
    network: Perceptron
    largest_shift: float


def describe_records(
    codes: Bytes, edges: Indexes, words: Words, ruled: Indexes, gaps: Proposals, chosen: Indexes
) -> Floats:
    """[chosen, RECORD_FEATURES], for ascending indexes into the first pass's `gaps`."""
    features = np.zeros((len(chosen), len(COLUMNS)), np.float32)
    rows = features.ravel().view(RECORD_FEATURES)
    _describe(codes, edges, words, ruled, gaps, words.keys[gaps.words], chosen, rows)
    return features


def shifts(record: Record, features: Floats) -> Floats:
    found = np.empty(len(features), np.float32)
    _shift(record, features, np.empty(HIDDEN, np.float32), found)
    return found


@kernel
def _shift(record: Record, features: Floats, units: Floats, found: Floats) -> None:
    for gap in range(len(found)):
        activate(record.network, features[gap], COLUMNS, units)
        found[gap] = min(answer(record.network, units, int64(0)), record.largest_shift)


@kernel
def _describe(
    codes: Bytes,
    edges: Indexes,
    words: Words,
    ruled: Indexes,
    gaps: Proposals,
    keys: Keys,  # of each gap's word
    chosen: Indexes,
    rows: NDArray[Any],
) -> None:
    # Places ascend, so each range only moves on.
    text = first = last = first_ruled = last_ruled = first_gap = last_gap = int64(0)
    for index in range(len(chosen)):
        gap, row = int64(chosen[index]), rows[index]
        place, word = int64(gaps.places[gap]), int64(gaps.words[gap])
        text = _reach(edges, text, place)
        start, end = max(edges[text - 1], place - REACH), min(edges[text], place + REACH)
        row.symbols = _log1p(end - start)
        row.close_symbols = _log1p(min(end, place + CLOSE_REACH) - max(start, place - CLOSE_REACH))
        first, last = _reach(words.starts, first, start), _reach(words.starts, last, end)
        first_ruled, last_ruled = _reach(ruled, first_ruled, first), _reach(ruled, last_ruled, last)
        row.ruled_gaps = _log1p(last_ruled - first_ruled)
        first_gap, last_gap = (
            _reach(gaps.places, first_gap, start),
            _reach(gaps.places, last_gap, end),
        )
        _count_gaps(gaps, keys, gap, first_gap, last_gap, row)
        _count_echoes(codes, words, word, place, min(first, word), last, row)


@inline
def _log1p(count: int) -> float:
    return LOGS[Key(count)] if count < len(LOGS) else np.log1p(count)


@inline
def _reach(ascending: Indexes, index: int, value: int) -> int:
    """The first index, from `index` on, whose item is not below `value`."""
    for step in (256, 16, 1):
        while index + step <= len(ascending) and ascending[Key(index + step - 1)] < value:
            index += step
    return index


@helper
def _count_gaps(gaps: Proposals, keys: Keys, gap: int, first: int, last: int, row: Any) -> None:
    place, word, key = gaps.places[gap], gaps.words[gap], keys[gap]
    # Narrow sums and no branches, so that it compiles to few vector instructions.
    clear = likely = doubtful = close = own = int32(0)
    for other in range(Key(first), Key(last)):
        glued, distance = gaps.logits[other, GLUED], int32(abs(gaps.places[other] - place))
        counts = (gaps.logits[other, HERE] >= 0) & (glued >= -LIKELY)
        own = int32(own + (counts & (gaps.words[other] == word) & (distance > 1)))
        counts &= keys[other] != key
        clear = int32(clear + (counts & (glued > CLEAR)))
        likely = int32(likely + (counts & (glued > LIKELY)))
        doubtful = int32(doubtful + (counts & (glued <= LIKELY)))
        close = int32(close + (counts & (glued > LIKELY) & (distance < CLOSE_REACH)))
    row.clear_gaps, row.likely_gaps = _log1p(clear), _log1p(likely)
    row.doubtful_gaps, row.close_gaps = _log1p(doubtful), _log1p(close)
    row.own_gaps = _log1p(own)


@helper
def _count_echoes(
    codes: Bytes, words: Words, word: int, place: int, first: int, last: int, row: Any
) -> None:
    left = part_key(codes, int64(words.starts[word]), place)
    right = part_key(codes, place, int64(words.ends[word]))
    repeats = lefts = rights = spaced = 0
    for other in range(first, last):
        key = words.keys[np.uint64(other)]
        repeats += key == words.keys[word]
        lefts += key == left
        rights += key == right
    if lefts and rights:
        for other in range(first, last - 1):
            spaced += (words.keys[Key(other)] == left) & (words.keys[Key(other + 1)] == right)
    foreign = count_foreign(words, word, first, last)
    row.repeats, row.foreign_words = _log1p(repeats - 1), _log1p(foreign)
    row.left_echoes, row.right_echoes = _log1p(lefts), _log1p(rights)
    row.spaced_echoes = _log1p(spaced)
