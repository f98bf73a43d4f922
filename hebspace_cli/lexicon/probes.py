"""Looking up many keys at once.

Each step is a loop of its own with no branch on what it reads, so the waits for memory overlap.
"""

from typing import NamedTuple

import numpy as np

from hebspace_cli.lexicon.tables import LANES, Lexicon, locate, may_hold, search_bucket
from hebspace_cli.runtime.kernels import helper, int64, kernel
from hebspace_cli.runtime.kernels.vectors import prefetch
from hebspace_cli.text.batch import Ints
from hebspace_cli.text.keys import Key, Keys
from hebspace_cli.text.words import Words

MARK_BITS = Key(16)
AHEAD = 12  # words between asking memory for an entry and reading it


class Probes(NamedTuple):
    keys: Keys  # `probe` overwrites them
    entries: Ints
    passed: Ints  # the keys that the filter let by


def new_probes(room: int) -> Probes:
    return Probes(np.empty(room, Key), np.empty(room, np.int64), np.empty(room, np.int64))


@helper
def probe(lexicon: Lexicon, probes: Probes, count: int) -> int:
    """Find the entries of the first keys, most of them unknown. Returns how many passed."""
    keys, entries, passed = probes
    buckets, left = len(lexicon.word_filters), int64(0)
    for index in range(count):
        bucket, mark = locate(keys[index], buckets)
        keys[index], entries[index] = bucket << MARK_BITS | mark, 0
        prefetch(lexicon.word_filters, bucket)
    for index in range(count):
        bucket, passed[Key(left)] = keys[index] >> MARK_BITS, index
        left += may_hold(lexicon, bucket, keys[index])
    for place in range(left):
        prefetch(lexicon.word_starts, keys[Key(passed[place])] >> MARK_BITS)
    for place in range(left):
        at = 3 * lexicon.word_starts[keys[Key(passed[place])] >> MARK_BITS]
        prefetch(lexicon.words, at)
        prefetch(lexicon.words, at + LANES - 1)
    for place in range(left):
        located = keys[Key(passed[place])]
        entry = search_bucket(lexicon, located >> MARK_BITS, located & Key(0xFFFF))
        entries[Key(passed[place])] = entry
    return left


@kernel
def look_up(lexicon: Lexicon, words: Words) -> None:
    """Nearly all words of a text are known, so the filter would only cost time."""
    keys, starts, buckets = words.keys, lexicon.word_starts, len(lexicon.word_filters)
    for word in range(len(keys)):
        if word + 2 * AHEAD < len(keys):
            prefetch(starts, locate(keys[Key(word + 2 * AHEAD)], buckets)[0])
            at = 3 * starts[locate(keys[Key(word + AHEAD)], buckets)[0]]
            prefetch(lexicon.words, at)
            prefetch(lexicon.words, at + LANES - 1)
        bucket, mark = locate(keys[Key(word)], buckets)
        words.entries[Key(word)] = search_bucket(lexicon, bucket, mark)
