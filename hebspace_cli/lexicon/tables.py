"""The lexicon: counts of words and word pairs, in flat hash tables that are memory-mapped.

A table holds a short mark of each key rather than the key, grouped by bucket. About one absent
word in 15,000, and one absent pair in 1,000, finds another's entry; the networks are trained
through the same noise.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, astuple
from numpy.typing import NDArray

from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.kernels import inline, int64, kernel, long_lived
from hebspace_cli.runtime.kernels.vectors import WIDTH, halves_equal, lowest_bit, prefetch
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import Key, scramble

# A word's entry is four bytes: cost, corpus count, web frequency and flags. 0 is an unknown word.
COST, CORPUS, WEB, FLAGS = 0, 8, 16, 24
STEPS_PER_NAT = 10
GIVEN_NAME, FAMILY_NAME, PLACE_NAME, TITLE_WORD, CHECKED_WORD, CRAWLED_WORD, SETTLED = (
    1 << bit for bit in range(FLAGS, FLAGS + 7)
)
UNKNOWN_COST = 24.0

PAIR_COUNT_BITS = 4  # a pair's entry is a 12-bit mark, then its log count
NATS_PER_PAIR_STEP = 0.75
LANES, MARK_LANES = WIDTH // 2, 0b1001001001001001  # of `Lexicon.words`, in one comparison
SPELLING_BASE = 30  # the letters, geresh, gershayim, and 0 for a word's edge
SPELLING_CONTEXTS = SPELLING_BASE**3


class Costs(Struct, frozen=True):
    """The lattice's constants, in nats. The defaults are those of a folder that stores none."""

    beam: float = 9.0
    unseen_word: float = 3.0  # on top of its spelling
    unseen_prefix: float = 5.5  # on top of its stem
    least_unseen: float = 17.5  # anything commoner would be in the lexicon
    lone_letter: float = 2.5  # one is common before a number, but seldom before a word
    loose_geresh: float = 4.0
    seen_pair: float = 0.8
    least_history: float = 4.5  # a pair says little when its first word is rare
    unseen_pair_per_nat: float = 0.08
    # How far behind the best reading, by single words, the best cut may be for pairs to be read.
    contest: float = 9.0
    contest_if_known: float = 9.0
    least_margin: float = -5.0  # of a gap that is worth a network's time
    least_margin_if_known: float = -1.0


@long_lived
class Lexicon(NamedTuple):
    word_starts: NDArray[np.uint32]  # where each bucket begins
    words: NDArray[np.uint16]  # three for each word: its mark and the two halves of its entry
    pair_starts: NDArray[np.uint32]
    pairs: NDArray[np.uint16]
    spelling: Bytes  # the cost of a letter after three others, over word types
    # Not stored. Most probes are for absent words, which this Bloom filter ends in one read.
    word_filters: NDArray[np.uint32]  # one a bucket
    costs: NDArray[Any]  # one record of `Costs`


FILES = ("word-buckets.npy", "words.npy", "pair-buckets.npy", "pairs.npy", "spelling.npy")


def lexicon_of(tables: Sequence[NDArray[Any]], costs: Costs) -> Lexicon:
    """`tables` are the stored fields, in order."""
    word_starts, words, pair_starts, pairs, spelling = map(np.asarray, tables)
    filters = np.zeros(len(word_starts) - 1, np.uint32)
    _fill_filters(word_starts, words, filters)
    record = np.array([astuple(costs)], [(name, np.float64) for name in asdict(costs)])
    return Lexicon(word_starts, words, pair_starts, pairs, spelling, filters, record)


@kernel
def _fill_filters(
    starts: NDArray[np.uint32], words: NDArray[np.uint16], filters: NDArray[np.uint32]
) -> None:
    for bucket in range(len(filters)):
        for word in range(starts[bucket], starts[bucket + 1]):
            filters[bucket] |= _filter_bits(Key(words[Key(3 * word)]))


@inline
def _filter_bits(mark: Key) -> Key:
    return Key(1) << (mark & Key(31)) | Key(1) << (mark >> Key(5) & Key(31))


def bucket_starts(sizes: Bytes) -> NDArray[np.uint32]:
    starts = np.zeros(len(sizes) + 1, np.uint32)
    _add_up(np.asarray(sizes), starts)  # NumPy's running sum takes five times as long
    return starts


@kernel
def _add_up(sizes: Bytes, starts: NDArray[np.uint32]) -> None:
    total = 0
    for bucket in range(len(sizes)):
        total += sizes[bucket]
        starts[bucket + 1] = total


def save_lexicon(lexicon: Lexicon, folder: Path) -> None:
    tables: Sequence[Any] = lexicon
    for name, array in zip(FILES, tables, strict=False):
        np.save(folder / name, np.diff(array).astype(np.uint8) if "buckets" in name else array)


def load_lexicon(folder: ModelFolder, costs: Costs) -> Lexicon:
    arrays = {name: np.load(folder.file(name), mmap_mode="r") for name in FILES}
    return lexicon_of([bucket_starts(a) if "buckets" in n else a for n, a in arrays.items()], costs)


@inline
def pair_key(first: Key, second: Key) -> Key:
    return scramble(first) + second


@inline
def locate(key: Key, buckets: int) -> tuple[Key, Key]:
    """A key's bucket and its 16-bit mark."""
    bits = scramble(key)
    return (bits >> Key(32)) * Key(buckets) >> Key(32), bits >> Key(16) & Key(0xFFFF)


@inline
def word_entry(lexicon: Lexicon, key: Key) -> int:
    bucket, mark = locate(key, len(lexicon.word_filters))
    return search_bucket(lexicon, bucket, mark) if may_hold(lexicon, bucket, mark) else 0


@inline
def may_hold(lexicon: Lexicon, bucket: Key, mark: Key) -> bool:
    return ~Key(lexicon.word_filters[bucket]) & _filter_bits(mark) == Key(0)


@inline
def search_bucket(lexicon: Lexicon, bucket: Key, mark: Key) -> int:
    starts, words = lexicon.word_starts, lexicon.words
    at, end = Key(3) * starts[bucket], Key(3) * starts[bucket + Key(1)]
    if at + Key(LANES + 2) <= Key(len(words)):
        # Most buckets in one step, since a loop's exit could not be predicted.
        size = int64(end - at)
        hits = halves_equal(words, at, mark) & MARK_LANES & (1 << min(size, LANES)) - 1
        if (hits != 0) | (size <= LANES + 2):
            return _entry_at(words, at + Key(lowest_bit(hits) % LANES)) * (hits != 0)
    while at < end:
        if words[at] == mark:
            return _entry_at(words, at)
        at += Key(3)
    return 0


@inline
def _entry_at(words: NDArray[np.uint16], at: Key) -> int:
    return int64(words[at + Key(1)]) | int64(words[at + Key(2)]) << 16


@inline
def pair_count(lexicon: Lexicon, first: Key, second: Key) -> float:
    """The log of how often two words follow each other, or -1."""
    starts, pairs = lexicon.pair_starts, lexicon.pairs
    bucket, mark = locate(pair_key(first, second), len(starts) - 1)
    at, end = Key(starts[bucket]), Key(starts[bucket + Key(1)])
    while at < end:
        if (pairs[at] ^ mark) >> Key(PAIR_COUNT_BITS) == 0:
            return (pairs[at] & (1 << PAIR_COUNT_BITS) - 1) * NATS_PER_PAIR_STEP
        at += Key(1)
    return -1.0


@inline
def prefetch_pair(lexicon: Lexicon, first: Key, second: Key, entries: bool) -> None:
    """Its bucket's start or, once that has arrived, the bucket's `entries`."""
    bucket = locate(pair_key(first, second), len(lexicon.pair_starts) - 1)[0]
    if entries:
        prefetch(lexicon.pairs, lexicon.pair_starts[bucket])
    else:
        prefetch(lexicon.pair_starts, bucket)


@inline
def field(entry: int, which: int) -> float:
    """One of an entry's logs, in nats."""
    return (entry >> which & 0xFF) * (1 / STEPS_PER_NAT)


@inline
def cost_of(entry: int) -> float:
    """Minus the log of a word's probability."""
    return field(entry, COST) if entry else UNKNOWN_COST


@inline
def letter_cost(lexicon: Lexicon, context: int, symbol: int) -> float:
    return lexicon.spelling[np.uint64(context * SPELLING_BASE + symbol)] * (1 / STEPS_PER_NAT)


@inline
def prefetch_spelling(lexicon: Lexicon, context: int) -> None:
    prefetch(lexicon.spelling, context * SPELLING_BASE)
    prefetch(lexicon.spelling, (context + 1) * SPELLING_BASE - 1)


@inline
def next_context(context: int, symbol: int) -> int:
    return int64(np.uint32(context * SPELLING_BASE + symbol) % np.uint32(SPELLING_CONTEXTS))
