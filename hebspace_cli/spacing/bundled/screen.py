"""The screen: which gaps inside words are worth a network's time, with their evidence."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.lattice import (
    AFTER,
    BEFORE,
    LONGEST_PIECE,
    LONGEST_RUN,
    Lattice,
    new_lattice,
    prune,
    read_by_pairs,
    read_by_words,
)
from hebspace_cli.lexicon.tables import SETTLED, Lexicon, cost_of, word_entry
from hebspace_cli.runtime.kernels import helper, int64, kernel
from hebspace_cli.spacing.bundled.evidence import (
    FEATURE_COUNT,
    IDS,
    describe_gap,
    describe_neighbourhood,
    identify_gap,
)
from hebspace_cli.text.batch import Bytes, Floats
from hebspace_cli.text.symbols import SPACE
from hebspace_cli.text.words import Indexes, Words, mark_beside, mark_key

LEAST_MARGIN, LEAST_MARGIN_IF_KNOWN = -5.0, -1.0
SHORTEST_SUSPECT = 3
OVERLAP = 24  # a longer word than LONGEST_RUN is read in runs that overlap by this on each side
STRIDE = LONGEST_RUN - 2 * OVERLAP  # whole windows of the char-BERT, so none straddles two `Gaps`
GAPS_AT_ONCE = 8192


class Gaps(NamedTuple):
    places: Indexes  # the symbol that a space would go before
    words: Indexes
    features: Floats  # [gaps, FEATURE_COUNT]
    ids: NDArray[np.int32]  # [gaps, IDS]


def screen(lexicon: Lexicon, codes: Bytes, words: Words) -> Iterator[Gaps]:
    """Candidate gaps in ascending order, a bounded number at a time."""
    lattice = new_lattice()
    room = min(GAPS_AT_ONCE, len(codes)) + LONGEST_RUN
    word = done = 0
    while word < len(words.starts):
        gaps = Gaps(
            np.empty(room, np.int32),
            np.empty(room, np.int32),
            np.empty((room, FEATURE_COUNT), np.float32),
            np.empty((room, IDS), np.int32),
        )
        count, word, done = _screen(lexicon, codes, words, word, done, lattice, gaps)
        if count:
            yield Gaps._make(column[:count] for column in gaps)


@kernel
def _screen(
    lexicon: Lexicon,
    codes: Bytes,
    words: Words,
    first: int,
    done: int,
    lattice: Lattice,
    gaps: Gaps,
) -> tuple[int, int, int]:
    """Go on from letter `done` of word `first` until `gaps` is full; say where that was."""
    count = 0
    for word in range(first, len(words.starts)):
        start, end = int64(words.starts[word]), int64(words.ends[word])
        if words.entries[word] & SETTLED or end - start < SHORTEST_SUSPECT:
            continue
        least = LEAST_MARGIN_IF_KNOWN if words.entries[word] else LEAST_MARGIN
        for own in range(start + (done if word == first else 0), end, STRIDE):
            if count + LONGEST_RUN > len(gaps.places):
                return count, word, own - start
            origin = max(start, own - OVERLAP)
            size = min(end, own + STRIDE + OVERLAP) - origin
            if not read_run(lexicon, codes, words, word, origin, size, lattice):
                continue
            for cut in range(max(own - origin, 1), min(own + STRIDE - origin, size)):
                if lattice.cuts[cut].margin > least:
                    gaps.places[count], gaps.words[count] = origin + cut, word
                    row = gaps.features[count]
                    written = describe_gap(lexicon, codes, size, lattice, cut, row)
                    describe_neighbourhood(codes, words, word, row, written)
                    identify_gap(lexicon, codes, lattice, cut, gaps.ids[count])
                    count += 1
    return count, len(words.starts), 0


@helper
def read_run(
    lexicon: Lexicon,
    codes: Bytes,
    words: Words,
    word: int,
    origin: int,
    size: int,
    lattice: Lattice,
) -> bool:
    """Fill the lattice for part of a word, between its neighbours. False if no cut is likely."""
    _place_neighbour(lexicon, codes, words, word, int64(-1), lattice, lattice.pieces[BEFORE])
    _place_neighbour(lexicon, codes, words, word, int64(1), lattice, lattice.pieces[AFTER])
    read_by_words(lexicon, codes, origin, size, lattice)
    if not prune(size, lattice):
        return False
    read_by_pairs(lexicon, size, lattice)
    return True


@helper
def _place_neighbour(
    lexicon: Lexicon, codes: Bytes, words: Words, word: int, step: int, lattice: Lattice, piece: Any
) -> None:
    beside = words.starts[word] - 1 if step < 0 else words.ends[word]
    mark = mark_beside(codes, beside, step)
    other = word + step
    if mark != SPACE:
        piece.key = mark_key(mark)
        piece.entry = word_entry(lexicon, piece.key)
        piece.start = piece.end = beside + (step < 0)
        piece.cost = cost_of(piece.entry)
    elif words.entries[other]:
        piece.key, piece.entry = words.keys[other], words.entries[other]
        piece.start, piece.end = words.starts[other], words.ends[other]
        piece.cost = cost_of(piece.entry)
    else:
        # An unknown neighbour may be glued itself: its nearest piece is the real context.
        size = int64(min(words.ends[other] - words.starts[other], LONGEST_PIECE))
        origin = int64(words.ends[other] - size if step < 0 else words.starts[other])
        read_by_words(lexicon, codes, origin, size, lattice)
        nearest = lattice.pieces[lattice.cuts[size].left if step < 0 else lattice.cuts[0].right]
        piece.key, piece.entry, piece.cost = nearest.key, nearest.entry, nearest.cost
        piece.start, piece.end = nearest.start, nearest.end
