"""Counting words and pairs once, in a form that any fold can be subtracted from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.lattice import LONGEST_PIECE
from hebspace_cli.lexicon.tables import pair_key
from hebspace_cli.runtime.kernels import kernel
from hebspace_cli.text.batch import Bytes, Floats, Ints
from hebspace_cli.text.keys import Key, Keys
from hebspace_cli.text.symbols import EDGE, MARGIN, SPACE, SYMBOLS
from hebspace_cli.text.words import MARK_SHIFT, Words, find_words, mark_beside, mark_key
from hebspace_cli.training.bundled.corpus import Part, encode, gather


@dataclass(frozen=True)
class Tally:
    keys: Keys  # sorted
    rows: Ints  # then, for each distinct key of each part: its place in `keys`,
    counts: Floats  # its weighted count,
    folds: NDArray[np.int8]  # and the part's fold

    def without(self, fold: int | None) -> NDArray[np.float64]:
        counts = self.counts if fold is None else self.counts * (self.folds != fold)
        return np.bincount(self.rows, counts, len(self.keys)).astype(np.float64)


@dataclass(frozen=True)
class Counts:
    words: Tally  # with a key for each punctuation mark
    pairs: Tally
    web: NDArray[np.float64]  # these four are by word
    flags: Ints
    starts: Ints
    lengths: Ints  # 0 for a mark, or a word too long to be one
    spellings: Bytes  # what `starts` point into

    def listing(self, chosen: Ints) -> Bytes:
        """Some words as a text of their own each."""
        lengths = self.lengths[chosen] + 1
        codes = gather(self.spellings, self.starts[chosen], lengths)
        codes[np.cumsum(lengths) - 1] = EDGE
        return np.pad(codes, MARGIN)


def count(parts: Sequence[Part], web: Mapping[str, float]) -> Counts:
    web_part = Part(encode(web), weight=0.0)
    parts = [*parts, web_part]
    singles, pairs = zip(*(_count_part(part.codes) for part in parts), strict=True)
    words = _merge(parts, singles)
    flags, starts, lengths = np.zeros((3, len(words.keys)), np.int64)
    spellings, used = [], 0
    for part, (keys, _) in zip(parts, singles, strict=True):
        rows = np.searchsorted(words.keys, keys)
        flags[rows] |= part.flag
        found = find_words(part.codes)
        distinct, first = np.unique(found.keys, return_index=True)
        rows, sizes = np.searchsorted(words.keys, distinct), (found.ends - found.starts)[first]
        new = (lengths[rows] == 0) & (sizes <= LONGEST_PIECE)
        lengths[rows[new]] = sizes[new]
        starts[rows[new]] = used + np.cumsum(sizes[new] + 1) - sizes[new] - 1
        spellings.append(gather(part.codes, found.starts[first][new], sizes[new] + 1))
        used += len(spellings[-1])
    frequencies = _by_word(words.keys, web_part.codes, np.array([*web.values()]))
    everything = np.concatenate(spellings)
    return Counts(words, _merge(parts, pairs), frequencies, flags, starts, lengths, everything)


def is_mark(keys: Keys) -> NDArray[np.bool_]:
    return np.isin(keys, np.arange(SYMBOLS, dtype=Key) << Key(MARK_SHIFT))


def _by_word(keys: Keys, codes: Bytes, line_values: NDArray[np.float64]) -> NDArray[np.float64]:
    words = find_words(codes)
    lines = np.searchsorted(np.flatnonzero(codes == EDGE), words.starts) - MARGIN
    totals = np.bincount(np.searchsorted(keys, words.keys), line_values[lines], len(keys))
    return totals.astype(np.float64)


def _count_part(codes: Bytes) -> tuple[tuple[Keys, Ints], tuple[Keys, Ints]]:
    words = find_words(codes)
    singles, pairs = np.empty((2, 2 * len(words.keys)), Key)
    single_count, pair_count = _list_tokens(codes, words, singles, pairs)
    return (
        np.unique(singles[:single_count], return_counts=True),
        np.unique(pairs[:pair_count], return_counts=True),
    )


@kernel
def _list_tokens(codes: Bytes, words: Words, singles: Keys, pairs: Keys) -> tuple[int, int]:
    single_count = pair_count = 0
    for word in range(len(words.keys)):
        key = words.keys[word]
        before = mark_beside(codes, words.starts[word] - 1, -1)
        after = mark_beside(codes, words.ends[word], 1)
        previous = words.keys[word - 1] if before == SPACE else mark_key(before)
        singles[single_count], pairs[pair_count] = key, pair_key(previous, key)
        single_count, pair_count = single_count + 1, pair_count + 1
        if after != SPACE:
            # A mark is counted where it follows a word; opening marks seldom matter.
            singles[single_count], pairs[pair_count] = (
                mark_key(after),
                pair_key(key, mark_key(after)),
            )
            single_count, pair_count = single_count + 1, pair_count + 1
    return single_count, pair_count


def _merge(parts: Sequence[Part], counted: Sequence[tuple[Keys, Ints]]) -> Tally:
    keys, rows = np.unique(np.concatenate([keys for keys, _ in counted]), return_inverse=True)
    sizes = [len(keys) for keys, _ in counted]
    weights = np.repeat(np.array([part.weight for part in parts], np.float32), sizes)
    folds = np.repeat(np.array([part.fold for part in parts], np.int8), sizes)
    counts = np.concatenate([counts for _, counts in counted], dtype=np.float32) * weights
    return Tally(keys, rows, counts, folds)
