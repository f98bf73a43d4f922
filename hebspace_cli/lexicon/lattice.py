"""Every way to read a run of letters as words, scored by a word-bigram model.

A cheap pass on single words prunes the pieces; Viterbi then runs forward and backward over the
rest, so that each piece knows the best reading that contains it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.tables import (
    CORPUS,
    Lexicon,
    cost_of,
    field,
    letter_cost,
    next_context,
    pair_count,
    word_entry,
)
from hebspace_cli.runtime.kernels import helper, inline
from hebspace_cli.text.affixes import LONGEST_PREFIX, prefix_lengths
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import Key, extend
from hebspace_cli.text.symbols import EDGE, GERESH, QUOTE, among, is_letter

LONGEST_PIECE = 20
LONGEST_RUN = 108
BEFORE = LONGEST_RUN * LONGEST_PIECE  # two more pieces hold the run's neighbours
AFTER = BEFORE + 1
NEVER = 1e9

PIECE = np.dtype(
    [
        ("key", np.uint64),
        ("entry", np.int64),
        ("start", np.int64),  # in the batch's symbols, without a geresh at the end
        ("end", np.int64),
        ("spelling", np.float64),
        ("cost", np.float64),
        ("forward", np.float64),  # the best reading up to and including this piece
        ("backward", np.float64),  # and after it
        ("previous", np.int32),
        ("following", np.int32),
        ("alive", np.int64),
        ("stem_start", np.int64),  # `best_stem`, for the pieces beside a gap that is described
        ("stem", np.int64),
    ]
)
CUT = np.dtype(
    [
        ("forward", np.float64),  # as for a piece, by single words
        ("backward", np.float64),
        ("left", np.int64),  # the best pieces that end at, start at and span this place
        ("right", np.int64),
        ("across", np.int64),
        ("margin", np.float64),  # the best reading that avoids it less the best through it
    ]
)


class Lattice(NamedTuple):
    pieces: NDArray[Any]
    cuts: NDArray[Any]


def new_lattice() -> Lattice:
    return Lattice(np.empty(AFTER + 1, PIECE), np.empty(LONGEST_RUN + 1, CUT))


@inline
def piece_at(start: int, end: int) -> int:
    return start * LONGEST_PIECE + end - start - 1


@inline
def bounds_of(piece: int) -> tuple[int, int]:
    start = piece // LONGEST_PIECE
    return start, start + piece % LONGEST_PIECE + 1


@inline
def may_cut(codes: Bytes, at: int) -> bool:
    return is_letter(codes[at]) and codes[at - 1] != QUOTE


@helper
def read_by_words(lexicon: Lexicon, codes: Bytes, origin: int, size: int, lattice: Lattice) -> None:
    """Price every piece of a run, and find the best readings without looking at pairs."""
    pieces, cuts = lattice
    costs = lexicon.costs[0]
    cuts[size].backward = cuts[0].forward = 0.0
    for start in range(size - 1, -1, -1):
        cuts[start].backward = cuts[start + 1].forward = NEVER
        opens = start == 0 or may_cut(codes, origin + start)
        prefixes = prefix_lengths(codes, origin + start, origin + size)
        key, context, spelled = Key(0), 0, 0.0
        for end in range(start + 1, min(start + LONGEST_PIECE, size) + 1):
            symbol = codes[origin + end - 1]
            index = piece_at(start, end)
            piece = pieces[index]
            piece.start, piece.end, piece.alive = origin + start, origin + end, 0
            spelled += letter_cost(lexicon, context, symbol)
            key, context = extend(key, symbol), next_context(context, symbol)
            if symbol == GERESH and end > start + 1:
                bare = pieces[index - 1]
                piece.key, piece.entry, piece.end = bare.key, bare.entry, bare.end
                piece.spelling, piece.cost = bare.spelling, bare.cost + costs.loose_geresh
            else:
                piece.key, piece.entry = key, word_entry(lexicon, key)
                piece.spelling = spelled + letter_cost(lexicon, context, EDGE)
                unseen = piece.spelling + costs.unseen_word
                for length in range(1, min(LONGEST_PREFIX, end - start - 2) + 1 if prefixes else 0):
                    stem = pieces[piece_at(start + length, end)].entry
                    if stem and among(length, prefixes):
                        unseen = min(unseen, cost_of(stem) + costs.unseen_prefix)
                piece.cost = (
                    cost_of(piece.entry) if piece.entry else max(unseen, costs.least_unseen)
                )
                piece.cost += costs.lone_letter * (end == start + 1)
            if opens and piece.cost + cuts[end].backward < cuts[start].backward:
                cuts[start].backward, cuts[start].right = piece.cost + cuts[end].backward, index
    for start in range(size):
        if cuts[start].backward < NEVER:
            for end in range(start + 1, min(start + LONGEST_PIECE, size) + 1):
                cost = cuts[start].forward + pieces[piece_at(start, end)].cost
                if cost < cuts[end].forward and cuts[end].backward < NEVER:
                    cuts[end].forward, cuts[end].left = cost, piece_at(start, end)


@helper
def prune(lexicon: Lexicon, size: int, lattice: Lattice) -> bool:
    """Keep the pieces of good readings, and one rival for each cut. False if no cut is left."""
    pieces, cuts = lattice
    limit = cuts[0].backward + lexicon.costs[0].beam
    contested = False
    for cut in range(1, size):
        cuts[cut].margin, cuts[cut].across = NEVER, -1
        contested |= cuts[cut].forward + cuts[cut].backward < limit
    if not contested:
        return False
    for start in range(size):
        # Backwards, `best` is the best piece from `start` that spans the cut at `end`.
        best, best_cost = -1, NEVER
        for end in range(min(start + LONGEST_PIECE, size), start, -1):
            if end < size and best_cost < cuts[end].margin:
                cuts[end].margin, cuts[end].across = best_cost, best
            index = piece_at(start, end)
            cost = cuts[start].forward + pieces[index].cost + cuts[end].backward
            pieces[index].alive = cost < limit
            if cost < best_cost:
                best, best_cost = index, cost
    for cut in range(1, size):
        rival = cuts[cut].across
        if rival >= 0 and cuts[cut].forward + cuts[cut].backward < limit:
            pieces[rival].alive = 1
            start, end = bounds_of(rival)
            while start > 0 and not pieces[cuts[start].left].alive:
                pieces[cuts[start].left].alive = 1
                start = bounds_of(cuts[start].left)[0]
            while end < size and not pieces[cuts[end].right].alive:
                pieces[cuts[end].right].alive = 1
                end = bounds_of(cuts[end].right)[1]
    return True


@helper
def _step_cost(lexicon: Lexicon, first: Any, second: Any) -> float:
    costs, history = lexicon.costs[0], field(first.entry, CORPUS)
    cost = second.cost + history * costs.unseen_pair_per_nat
    if history > 0 and field(second.entry, CORPUS) > 0:
        seen = pair_count(lexicon, first.key, second.key)
        if seen >= 0:
            return min(cost, max(max(history, costs.least_history) - seen, 0.0) + costs.seen_pair)
    return cost


@helper
def read_by_pairs(lexicon: Lexicon, size: int, lattice: Lattice) -> None:
    """Viterbi in both directions between BEFORE and AFTER; then each cut's pieces and margin."""
    pieces, cuts = lattice
    for start in range(size):
        for end in range(start + 1, min(start + LONGEST_PIECE, size) + 1):
            piece = pieces[piece_at(start, end)]
            if not piece.alive:
                continue
            piece.forward, piece.previous = NEVER, BEFORE
            if start == 0:
                piece.forward = _step_cost(lexicon, pieces[BEFORE], piece)
            for earlier in range(max(0, start - LONGEST_PIECE), start):
                other = pieces[piece_at(earlier, start)]
                if other.alive:
                    cost = other.forward + _step_cost(lexicon, other, piece)
                    if cost < piece.forward:
                        piece.forward, piece.previous = cost, piece_at(earlier, start)
    for cut in range(size + 1):
        cuts[cut].left = cuts[cut].right = cuts[cut].across = -1
    for start in range(size - 1, -1, -1):
        for end in range(start + 1, min(start + LONGEST_PIECE, size) + 1):
            index = piece_at(start, end)
            piece = pieces[index]
            if not piece.alive:
                continue
            piece.backward, piece.following = NEVER, AFTER
            if end == size:
                piece.backward = _step_cost(lexicon, piece, pieces[AFTER])
            for later in range(end + 1, min(end + LONGEST_PIECE, size) + 1):
                other = pieces[piece_at(end, later)]
                if other.alive:
                    cost = _step_cost(lexicon, piece, other) + other.backward
                    if cost < piece.backward:
                        piece.backward, piece.following = cost, piece_at(end, later)
            total = reading_cost(pieces, index)
            if total < reading_cost(pieces, cuts[end].left):
                cuts[end].left = index
            if total < reading_cost(pieces, cuts[start].right):
                cuts[start].right = index
            for cut in range(start + 1, end):
                if total < reading_cost(pieces, cuts[cut].across):
                    cuts[cut].across = index
    for cut in range(1, size):
        through = reading_cost(pieces, cuts[cut].left)
        avoiding = reading_cost(pieces, cuts[cut].across)
        cuts[cut].margin = avoiding - through if max(through, avoiding) < NEVER else -NEVER


@inline
def reading_cost(pieces: NDArray[Any], index: int) -> float:
    """The cost of the best whole reading that contains a piece."""
    return pieces[index].forward + pieces[index].backward if index >= 0 else NEVER
