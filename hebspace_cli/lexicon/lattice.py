"""Every way to read a run of letters as words, scored by a word-bigram model.

A cheap pass on single words prunes the pieces; Viterbi then runs forward and backward over the
rest, so that each piece knows the best reading that contains it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.probes import Probes, ask, new_probes, probe
from hebspace_cli.lexicon.tables import (
    CORPUS,
    COST,
    Lexicon,
    field,
    letter_cost,
    next_context,
    pair_count,
    prefetch_pair,
    prefetch_spelling,
)
from hebspace_cli.runtime.kernels import helper, inline, int64
from hebspace_cli.text.affixes import prefix_lengths
from hebspace_cli.text.batch import Bytes, Ints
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
        ("living", np.int64),  # where the pieces that start here begin in `Lattice.living`
    ]
)
STEP = np.dtype([("first", np.int32), ("second", np.int32), ("cost", np.float64)])
# `first` and `last` are the pieces at the ends of its best reading by single words.
RUN = np.dtype([(name, np.int64) for name in ("origin", "size", "first", "last")])


class Lattice(NamedTuple):
    pieces: NDArray[Any]
    cuts: NDArray[Any]
    steps: NDArray[Any]
    living: Ints  # the pieces that pruning left, by start and then end
    probes: Probes
    run: NDArray[Any]  # one record of what was last read


def new_lattice() -> Lattice:
    return Lattice(
        np.empty(AFTER + 1, PIECE),
        np.empty(LONGEST_RUN + 2, CUT),
        np.empty((AFTER + 1) * LONGEST_PIECE, STEP),
        np.empty(AFTER + 1, np.int64),
        new_probes(BEFORE),
        np.zeros(1, RUN),
    )


@inline
def piece_at(start: int, end: int) -> int:
    return start * LONGEST_PIECE + end - start - 1


@inline
def bounds_of(piece: int) -> tuple[int, int]:
    start = int64(Key(piece) // Key(LONGEST_PIECE))
    return start, piece - start * (LONGEST_PIECE - 1) + 1


@inline
def may_cut(codes: Bytes, at: int) -> bool:
    return is_letter(codes[at]) and codes[at - 1] != QUOTE


@helper
def read_by_words(lexicon: Lexicon, codes: Bytes, origin: int, size: int, lattice: Lattice) -> None:
    """Price every piece of a run, and find the best readings without looking at pairs."""
    pieces, cuts, probed = lattice.pieces, lattice.cuts, int64(0)
    probe(lexicon, lattice.probes, _spell_pieces(lexicon, codes, origin, size, lattice))
    cuts[size].backward = cuts[0].forward = 0.0
    for start in range(size - 1, -1, -1):
        first, count = piece_at(start, start + 1), min(LONGEST_PIECE, size - start)
        _price_pieces(lexicon, codes, origin + start, count, first, probed, lattice)
        probed += count
        best, right = NEVER, first
        for step in range(count if start == 0 or may_cut(codes, origin + start) else 0):
            cost = pieces[Key(first + step)].cost + cuts[Key(start + step + 1)].backward
            best, right = min(best, cost), first + step if cost < best else right
        cuts[start].backward, cuts[start].right = best, right
    for end in range(1, size + 1):
        best, left = NEVER, int64(0)
        for start in range(max(end - LONGEST_PIECE, 0), end if cuts[end].backward < NEVER else 0):
            cost = cuts[Key(start)].forward + pieces[Key(piece_at(start, end))].cost
            best, left = min(best, cost), piece_at(start, end) if cost < best else left
        cuts[end].forward, cuts[end].left = best, left
    run = lattice.run[0]
    run.origin, run.size, run.first, run.last = origin, size, cuts[0].right, cuts[size].left


@inline
def _spell_pieces(lexicon: Lexicon, codes: Bytes, origin: int, size: int, lattice: Lattice) -> int:
    """Price each piece as an unseen word and ask for it, last start first. Returns how many."""
    pieces, count, context = lattice.pieces, int64(0), 0
    unseen_word = lexicon.costs[0].unseen_word
    for at in range(origin, origin + size):
        context = next_context(context, codes[Key(at)])
        prefetch_spelling(lexicon, context)
    for start in range(size - 1, -1, -1):
        key, context, spelled = Key(0), 0, 0.0
        for end in range(start + 1, min(start + LONGEST_PIECE, size) + 1):
            symbol, piece = codes[Key(origin + end - 1)], pieces[Key(piece_at(start, end))]
            spelled += letter_cost(lexicon, context, symbol)
            key, context = extend(key, symbol), next_context(context, symbol)
            spelling = spelled + letter_cost(lexicon, context, EDGE)
            piece.start, piece.end, piece.alive = origin + start, origin + end, 0
            piece.key, piece.spelling, piece.cost = key, spelling, spelling + unseen_word
            count = ask(lexicon, lattice.probes, count, key, True)
    return count


@inline
def _price_pieces(
    lexicon: Lexicon, codes: Bytes, at: int, count: int, first: int, probed: int, lattice: Lattice
) -> None:
    """The pieces that start at symbol `at`, once those that start later have their entries."""
    pieces, costs = lattice.pieces, lexicon.costs[0]
    prefixes, length = prefix_lengths(codes, at, at + count), 1
    while among(length, prefixes):
        for step in range(length + 1, count):
            piece = pieces[Key(first + step)]
            stem = pieces[Key(first + step + length * (LONGEST_PIECE - 1))].entry
            prefixed = field(stem, COST) + costs.unseen_prefix + NEVER * (stem == 0)
            piece.cost = min(piece.cost, prefixed)
        length += 1
    for step in range(count):
        piece, entry = pieces[Key(first + step)], lattice.probes.entries[Key(probed + step)]
        if codes[Key(at + step)] == GERESH and step:
            bare = pieces[first + step - 1]
            piece.key, piece.entry, piece.end = bare.key, bare.entry, bare.end
            piece.spelling, piece.cost = bare.spelling, bare.cost + costs.loose_geresh
        else:
            # A sum, since a branch on whether the piece is known could not be predicted.
            cost = field(entry, COST) + max(piece.cost, costs.least_unseen) * (entry == 0)
            piece.entry, piece.cost = entry, cost + costs.lone_letter * (step == 0)


@helper
def prune(lexicon: Lexicon, size: int, lattice: Lattice, contest: float) -> bool:
    """Keep the pieces of good readings, and one rival for each cut. False if no cut is close."""
    pieces, cuts = lattice.pieces, lattice.cuts
    limit = cuts[0].backward + lexicon.costs[0].beam
    contested = False
    for cut in range(1, size):
        cuts[cut].margin, cuts[cut].across = NEVER, -1
        contested |= cuts[cut].forward + cuts[cut].backward < cuts[0].backward + contest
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


@inline
def _may_be_counted(first: Any, second: Any) -> bool:
    return (field(first.entry, CORPUS) > 0) & (field(second.entry, CORPUS) > 0)


@inline
def _prefetch_step(lexicon: Lexicon, first: Any, second: Any, entries: bool) -> None:
    wanted = Key(_may_be_counted(first, second))  # any other asks for the same place, at no cost
    prefetch_pair(lexicon, first.key * wanted, second.key * wanted, entries)


@inline
def _step_cost(lexicon: Lexicon, first: Any, second: Any) -> float:
    costs, history = lexicon.costs[0], field(first.entry, CORPUS)
    cost = second.cost + history * costs.unseen_pair_per_nat
    if _may_be_counted(first, second):
        seen = pair_count(lexicon, first.key, second.key)
        if seen >= 0:
            return min(cost, max(max(history, costs.least_history) - seen, 0.0) + costs.seen_pair)
    return cost


@helper
def _list_steps(lexicon: Lexicon, size: int, lattice: Lattice) -> tuple[int, int]:
    """List the living pieces, and every step from one to the next; return how many of each."""
    pieces, cuts, steps, living = lattice.pieces, lattice.cuts, lattice.steps, lattice.living
    alive = count = int64(0)
    for start in range(size):
        cuts[start].living = alive
        for end in range(start + 1, min(start + LONGEST_PIECE, size) + 1):
            living[Key(alive)] = piece_at(start, end)
            alive += pieces[Key(piece_at(start, end))].alive
    living[alive], cuts[size].living, cuts[size + 1].living = AFTER, alive, alive + 1
    for place in range(-1, alive):
        first = living[place] if place >= 0 else BEFORE
        end = bounds_of(first)[1] if place >= 0 else 0
        for second in range(cuts[end].living, cuts[end + 1].living):
            steps[Key(count)].first, steps[Key(count)].second = first, living[Key(second)]
            _prefetch_step(lexicon, pieces[first], pieces[Key(living[Key(second)])], False)
            count += 1
    return alive, count


@helper
def read_by_pairs(lexicon: Lexicon, size: int, lattice: Lattice) -> None:
    """Viterbi in both directions between BEFORE and AFTER; then each cut's pieces and margin."""
    pieces, cuts, steps, living = lattice.pieces, lattice.cuts, lattice.steps, lattice.living
    alive, count = _list_steps(lexicon, size, lattice)
    for index in range(count):
        step = steps[Key(index)]
        _prefetch_step(lexicon, pieces[Key(step.first)], pieces[Key(step.second)], True)
    for index in range(alive + 1):
        piece = pieces[Key(living[Key(index)])]
        piece.forward, piece.previous, piece.backward, piece.following = NEVER, BEFORE, NEVER, AFTER
    pieces[BEFORE].forward, pieces[BEFORE].backward, pieces[AFTER].backward = 0.0, NEVER, 0.0
    for index in range(count):
        step = steps[Key(index)]
        first, second = pieces[Key(step.first)], pieces[Key(step.second)]
        step.cost = _step_cost(lexicon, first, second)
        if first.forward + step.cost < second.forward:
            second.forward, second.previous = first.forward + step.cost, step.first
    for index in range(count - 1, -1, -1):
        step = steps[Key(index)]
        first, second = pieces[Key(step.first)], pieces[Key(step.second)]
        if step.cost + second.backward <= first.backward:
            first.backward, first.following = step.cost + second.backward, step.second
    for cut in range(size + 1):
        cuts[cut].left = cuts[cut].right = cuts[cut].across = -1
    for start in range(size - 1, -1, -1):
        for place in range(cuts[start].living, cuts[start + 1].living):
            index = living[Key(place)]
            end, total = bounds_of(index)[1], reading_cost(pieces, index)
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
