"""Turning counts into the lexicon's tables."""

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.lattice import (
    AFTER,
    BEFORE,
    Lattice,
    new_lattice,
    prune,
    read_by_pairs,
    read_by_words,
)
from hebspace_cli.lexicon.tables import (
    CORPUS,
    COST,
    NATS_PER_PAIR_STEP,
    PAIR_COUNT_BITS,
    SETTLED,
    SPELLING_BASE,
    STEPS_PER_NAT,
    WEB,
    Costs,
    Lexicon,
    bucket_starts,
    lexicon_of,
    locate,
)
from hebspace_cli.runtime.kernels import int64, kernel
from hebspace_cli.text.batch import Bytes, Flags, Ints
from hebspace_cli.text.keys import Keys
from hebspace_cli.text.symbols import EDGE, MARGIN
from hebspace_cli.text.words import Words, find_words
from hebspace_cli.training.bundled.lexicon.counting import Counts, is_mark
from hebspace_cli.training.bundled.recipe import Settings

Reals = NDArray[np.float64]
KEYS_PER_BUCKET = 4
WEB_SHARE = 0.6
LEAST_WEB_FREQUENCY = 5e-9
ALWAYS_WHOLE = 2e-5  # a word this frequent is never split
SETTLED_LEAD = 4.0  # nats by which a word beats its best split before context could turn it


def probabilities(counts: Counts, fold: int | None) -> Reals:
    corpus = counts.words.without(fold)
    share = WEB_SHARE if counts.web.any() else 0.0
    return share * counts.web + (1 - share) * corpus / corpus.sum()


def build_lexicon(
    counts: Counts, settings: Settings, fold: int | None = None, hidden: Flags | None = None
) -> Lexicon:
    """The lexicon of everything but one fold's text and the hidden words."""
    probability = probabilities(counts, fold)
    probability[(counts.lengths == 0) & ~is_mark(counts.words.keys)] = 0
    # Listed names stay however rare they are: the NER filter reads them here.
    kept = _largest(probability + (probability > 0) * (counts.flags != 0), settings.most_words)
    if hidden is not None:
        kept = kept[~hidden[kept]]
    entries = (
        _steps(np.clip(-np.log(probability[kept]), 1, 22)) << COST
        | _steps(np.log1p(counts.words.without(fold)[kept])) << CORPUS
        | _steps(np.log(np.maximum(counts.web[kept] / LEAST_WEB_FREQUENCY, 1))) << WEB
        | counts.flags[kept]
    )
    real = counts.lengths[kept] > 0
    listing = counts.listing(kept[real])
    rest = (*_pair_table(counts, fold, settings.most_pairs), _spelling_table(listing))
    keys = counts.words.keys[kept]
    leads = np.zeros(len(kept))
    unsettled = lexicon_of([*_word_table(keys, entries), *rest], Costs())
    measured = np.empty(real.sum())
    _measure_leads(unsettled, listing, find_words(listing), new_lattice(), measured)
    leads[real] = measured
    entries[(leads > SETTLED_LEAD) | (probability[kept] > ALWAYS_WHOLE)] |= SETTLED
    return lexicon_of([*_word_table(keys, entries), *rest], Costs())


def _largest(values: Reals, most: int) -> Ints:
    positive = np.flatnonzero(values > 0)
    if len(positive) <= most:
        return positive
    return np.sort(positive[np.argpartition(-values[positive], most)[:most]])


def _steps(nats: Reals) -> Ints:
    return np.minimum(np.ceil(nats * STEPS_PER_NAT), 255).astype(np.int64)


def _word_table(keys: Keys, entries: Ints) -> tuple[NDArray[np.uint32], NDArray[np.uint16]]:
    starts, order, marks = _buckets(keys, entries >> COST & 0xFF)
    rows = np.stack([marks, entries & 0xFFFF, entries >> 16], axis=1).astype(np.uint16)
    return starts, rows[order].ravel()


def _pair_table(
    counts: Counts, fold: int | None, most: int
) -> tuple[NDArray[np.uint32], NDArray[np.uint16]]:
    seen = counts.pairs.without(fold)
    kept = _largest(seen, most)
    top = (1 << PAIR_COUNT_BITS) - 1
    steps = np.minimum(np.round(np.log1p(seen[kept]) / NATS_PER_PAIR_STEP), top).astype(np.int64)
    starts, order, marks = _buckets(counts.pairs.keys[kept], top - steps)
    return starts, (marks & ~top | steps).astype(np.uint16)[order]


def _buckets(keys: Keys, rarity: Ints) -> tuple[NDArray[np.uint32], Ints, Ints]:
    """Bucket starts, the order of the keys, and their marks. Common keys are found first."""
    size = len(keys) // KEYS_PER_BUCKET + 1
    buckets, marks = np.empty((2, len(keys)), np.int64)
    _locate_all(keys, size, buckets, marks)
    # The key's own index breaks ties, so that every platform sorts alike.
    order = np.sort((buckets << 8 | rarity) << 28 | np.arange(len(keys))) & (1 << 28) - 1
    return bucket_starts(np.bincount(buckets, minlength=size).astype(np.uint8)), order, marks


@kernel
def _locate_all(keys: Keys, size: int, buckets: Ints, marks: Ints) -> None:
    for index in range(len(keys)):
        buckets[index], marks[index] = locate(keys[index], size)


def _spelling_table(listing: Bytes) -> Bytes:
    """A letter 4-gram model over word types, each order smoothed by the one below."""
    codes = listing[MARGIN - 3 : -MARGIN].astype(np.int64)
    grams, inside = codes[3:].copy(), np.ones(len(codes) - 3, bool)
    for back in (1, 2, 3):
        earlier = codes[3 - back : -back]
        inside &= earlier != EDGE
        grams += earlier * inside * SPELLING_BASE**back
    seen = np.bincount(grams, minlength=SPELLING_BASE**4).reshape((SPELLING_BASE,) * 4)
    probability = np.full(SPELLING_BASE, 1 / SPELLING_BASE)
    for dropped in (3, 2, 1, 0):
        order = seen.sum(axis=tuple(range(dropped)))
        doubt = 1 + 2 * (order > 0).sum(axis=-1, keepdims=True)
        probability = (order + doubt * probability) / (order.sum(axis=-1, keepdims=True) + doubt)
    return _steps(-np.log(probability)).astype(np.uint8).ravel()


@kernel
def _measure_leads(
    lexicon: Lexicon, codes: Bytes, words: Words, lattice: Lattice, leads: Reals
) -> None:
    """How far each listed word, alone, is ahead of its best split."""
    for word in range(len(leads)):
        origin, size = int64(words.starts[word]), int64(words.ends[word] - words.starts[word])
        read_by_words(lexicon, codes, origin, size, lattice)
        leads[word] = np.inf
        if prune(lexicon, size, lattice, lexicon.costs[0].beam):
            for side in (BEFORE, AFTER):
                lattice.pieces[side].entry = 0
            read_by_pairs(lexicon, size, lattice)
            for cut in range(1, size):
                leads[word] = min(leads[word], -lattice.cuts[cut].margin)
