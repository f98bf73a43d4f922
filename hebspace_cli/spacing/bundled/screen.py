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
from hebspace_cli.runtime.kernels import helper, inline, int64, kernel, long_lived
from hebspace_cli.spacing.bundled.evidence import (
    IDS,
    describe_neighbourhood,
    describe_readings,
    describe_relatives,
    identify_gap,
)
from hebspace_cli.spacing.bundled.features import FEATURE_COUNT, FEATURES, GATE_FEATURES
from hebspace_cli.spacing.bundled.perceptron import (
    HIDDEN,
    NO_PERCEPTRON,
    Perceptron,
    activate,
    answer,
)
from hebspace_cli.text.batch import Bytes, Floats, Ints
from hebspace_cli.text.symbols import SPACE
from hebspace_cli.text.words import Indexes, Words, mark_beside, mark_key

SHORTEST_SUSPECT = 3
OVERLAP = 24  # a longer word than LONGEST_RUN is read in runs that overlap by this on each side
STRIDE = LONGEST_RUN - 2 * OVERLAP  # whole windows of the char-BERT, so none straddles two `Gaps`
GAPS_AT_ONCE = 8192


GLUED, HERE = 0, 1


@long_lived
class Gate(NamedTuple):
    """Answers from the features that cost nothing, and so settles the plain gaps at once."""

    network: Perceptron = NO_PERCEPTRON  # without one, every gap goes on
    hopeless: float = 0.0  # either logit below this drops a gap
    surely_glued: float = 0.0  # both above these settle it
    surely_here: float = 0.0


class Gaps(NamedTuple):
    places: Indexes  # the symbol that a space would go before
    words: Indexes
    logits: Floats  # [gaps, 2]: the gate's, where it settled the gap
    rows: Indexes  # of the others, in the two below; -1 for a settled gap
    features: Floats  # [rows, FEATURE_COUNT]
    ids: NDArray[np.int32]  # [rows, IDS]


class Scratch(NamedTuple):
    # Even and odd words take turns, so that each is read once as itself and as a neighbour.
    lattices: tuple[Lattice, Lattice]
    units: Floats
    named: NDArray[Any]  # `Gaps.features`, as records of FEATURES


def screen(lexicon: Lexicon, gate: Gate, codes: Bytes, words: Words) -> Iterator[Gaps]:
    """Candidate gaps in ascending order, a bounded number at a time."""
    suspects = np.flatnonzero((words.entries & SETTLED) == 0)
    if not len(suspects):
        return
    lattices = new_lattice(), new_lattice()
    room = min(GAPS_AT_ONCE, len(codes)) + LONGEST_RUN
    first = done = 0
    while first < len(suspects):
        places, owners, rows = np.empty((3, room), np.int32)
        logits, features = (np.empty((room, width), np.float32) for width in (2, FEATURE_COUNT))
        gaps = Gaps(places, owners, logits, rows, features, np.empty((room, IDS), np.int32))
        scratch = Scratch(lattices, np.empty(HIDDEN, np.float32), features.ravel().view(FEATURES))
        count, described, passed, done = _screen(
            lexicon, gate, codes, words, suspects[first:], done, scratch, gaps
        )
        first += passed
        if count:
            sizes = (count, count, count, count, described, described)
            yield Gaps._make(column[:size] for column, size in zip(gaps, sizes, strict=True))


@kernel
def _screen(
    lexicon: Lexicon,
    gate: Gate,
    codes: Bytes,
    words: Words,
    suspects: Ints,
    done: int,
    scratch: Scratch,
    gaps: Gaps,
) -> tuple[int, int, int, int]:
    """Go on from letter `done` of the first suspect until `gaps` is full; say where that was."""
    costs = lexicon.costs[0]
    count = described = int64(0)
    for suspect in range(len(suspects)):
        word = suspects[suspect]
        start, end = int64(words.starts[word]), int64(words.ends[word])
        if end - start < SHORTEST_SUSPECT:
            continue
        lattice = scratch.lattices[word & 1]
        least = costs.least_margin_if_known if words.entries[word] else costs.least_margin
        for own in range(start + (0 if suspect else done), end, STRIDE):
            if count + LONGEST_RUN > len(gaps.places):
                return count, described, suspect, own - start
            origin = max(start, own - OVERLAP)
            size = min(end, own + STRIDE + OVERLAP) - origin
            if not _read_run(lexicon, codes, words, word, origin, size, scratch):
                continue
            for cut in range(max(own - origin, 1), min(own + STRIDE - origin, size)):
                if lattice.cuts[cut].margin <= least:
                    continue
                row = scratch.named[described]
                describe_readings(codes, size, lattice, cut, row)
                describe_neighbourhood(codes, words, word, row.neighbourhood)
                gaps.places[count], gaps.words[count], gaps.rows[count] = origin + cut, word, -1
                if len(gate.network.hidden):
                    activate(gate.network, gaps.features[described], GATE_FEATURES, scratch.units)
                    glued = answer(gate.network, scratch.units, int64(GLUED))
                    here = answer(gate.network, scratch.units, int64(HERE))
                    if min(glued, here) < gate.hopeless:
                        continue
                    if glued > gate.surely_glued and here > gate.surely_here:
                        gaps.logits[count, GLUED], gaps.logits[count, HERE] = glued, here
                        count += 1
                        continue
                describe_relatives(lexicon, codes, lattice, cut, row)
                identify_gap(codes, lattice, cut, gaps.ids[described])
                gaps.rows[count] = described
                count, described = count + 1, described + 1
    return count, described, len(suspects), int64(0)


@helper
def _read_run(
    lexicon: Lexicon,
    codes: Bytes,
    words: Words,
    word: int,
    origin: int,
    size: int,
    scratch: Scratch,
) -> bool:
    """Fill the lattice for part of a word, between its neighbours. False if no cut is likely."""
    lattice, other = scratch.lattices[word & 1], scratch.lattices[~word & 1]
    _read_once(lexicon, codes, origin, size, lattice)
    costs = lexicon.costs[0]
    if not prune(
        lexicon, size, lattice, costs.contest_if_known if words.entries[word] else costs.contest
    ):
        return False
    for step, side in ((-1, BEFORE), (1, AFTER)):
        _place_neighbour(lexicon, codes, words, word, step, other, lattice.pieces[side])
    read_by_pairs(lexicon, size, lattice)
    return True


@inline
def _read_once(lexicon: Lexicon, codes: Bytes, origin: int, size: int, lattice: Lattice) -> None:
    if lattice.run[0].origin != origin or lattice.run[0].size != size:
        read_by_words(lexicon, codes, origin, size, lattice)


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
        _read_once(lexicon, codes, origin, size, lattice)
        nearest = lattice.pieces[lattice.run[0].last if step < 0 else lattice.run[0].first]
        piece.key, piece.entry, piece.cost = nearest.key, nearest.entry, nearest.cost
        piece.start, piece.end = nearest.start, nearest.end
