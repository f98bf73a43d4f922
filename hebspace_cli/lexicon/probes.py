"""Looking up many keys at once, in steps that let the waits for memory overlap."""

from typing import NamedTuple

import numpy as np

from hebspace_cli.lexicon.tables import (
    COST,
    LANES,
    UNKNOWN_COST,
    Lexicon,
    field,
    locate,
    may_hold,
    search_bucket,
)
from hebspace_cli.runtime.kernels import helper, inline, int64, kernel
from hebspace_cli.runtime.kernels.vectors import prefetch
from hebspace_cli.text.batch import Ints
from hebspace_cli.text.keys import Key, Keys
from hebspace_cli.text.words import Words

MARK_BITS, MARK = Key(16), Key(0xFFFF)
AHEAD = 12  # words between asking memory for an entry and reading it


class Probes(NamedTuple):
    places: Keys  # each key's bucket, then its mark
    entries: Ints
    passed: Ints  # the keys that the filter let by


def new_probes(room: int) -> Probes:
    return Probes(np.empty(room, Key), np.empty(room, np.int64), np.empty(room, np.int64))


@inline
def ask(lexicon: Lexicon, probes: Probes, count: int, key: Key, wanted: bool) -> int:
    """Add a key to the first `count`, and return their new number."""
    bucket, mark = locate(key, len(lexicon.word_filters))
    prefetch(lexicon.word_filters, bucket)
    probes.places[Key(count)], probes.entries[Key(count)] = bucket << MARK_BITS | mark, 0
    return count + wanted


@helper
def probe(lexicon: Lexicon, probes: Probes, count: int) -> None:
    """Find the entries of the keys asked for, most of which are unknown."""
    places, entries, passed = probes
    left = int64(0)
    for index in range(count):
        passed[Key(left)] = index
        left += may_hold(lexicon, places[index] >> MARK_BITS, places[index] & MARK)
    for index in range(left):
        _prefetch_bucket(lexicon, places[Key(passed[index])] >> MARK_BITS)
    for index in range(left):
        place = places[Key(passed[index])]
        entries[Key(passed[index])] = search_bucket(lexicon, place >> MARK_BITS, place & MARK)


@helper
def commonest(probes: Probes, start: int, end: int) -> tuple[float, int]:
    """The lowest cost in a range of entries, and how many of them are known."""
    best, known = UNKNOWN_COST, 0
    for index in range(Key(start), Key(end)):
        entry = probes.entries[index]
        cost = field(entry, COST) + UNKNOWN_COST * (entry == 0)  # `cost_of`, with no branch
        best, known = min(best, cost), known + (cost < UNKNOWN_COST)
    return best, known


@inline
def _prefetch_bucket(lexicon: Lexicon, bucket: Key) -> None:
    at = 3 * lexicon.word_starts[bucket]
    prefetch(lexicon.words, at)
    prefetch(lexicon.words, at + LANES - 1)


@kernel
def look_up(lexicon: Lexicon, words: Words) -> None:
    """Nearly all words of a text are known, so the filter would only cost time."""
    keys, entries, buckets = words.keys, words.entries, len(lexicon.word_filters)
    for word in range(len(keys) + 2 * AHEAD):
        if word < len(keys):  # until its turn, a word's entry holds its bucket
            entries[word] = bucket = locate(keys[word], buckets)[0]
            prefetch(lexicon.word_starts, bucket)
        if AHEAD <= word < len(keys) + AHEAD:
            _prefetch_bucket(lexicon, Key(entries[Key(word - AHEAD)]))
        if word >= 2 * AHEAD:
            at = Key(word - 2 * AHEAD)
            entries[at] = search_bucket(lexicon, Key(entries[at]), locate(keys[at], buckets)[1])
