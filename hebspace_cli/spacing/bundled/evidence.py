"""What the lexicon says about one gap, as the features and ids that both networks read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.lattice import (
    AFTER,
    BEFORE,
    LONGEST_PIECE,
    Lattice,
    piece_at,
    reading_cost,
)
from hebspace_cli.lexicon.morphology import best_stem, inflected_cost, prefixed_cost, respelled_cost
from hebspace_cli.lexicon.tables import (
    CORPUS,
    FAMILY_NAME,
    FLAGS,
    GIVEN_NAME,
    UNKNOWN_COST,
    WEB,
    Lexicon,
    cost_of,
    field,
    pair_count,
)
from hebspace_cli.lexicon.traits import TRAITS, list_traits
from hebspace_cli.runtime.kernels import helper, inline, int64
from hebspace_cli.text.affixes import is_suffix
from hebspace_cli.text.batch import Bytes, Floats
from hebspace_cli.text.keys import key_of
from hebspace_cli.text.symbols import FINALS, GERESH, HAVE_FINALS, QUOTE, SYMBOLS, among
from hebspace_cli.text.words import Words

FEATURE_COUNT = 141
LETTER_PAIR_IDS, PIECES = 8, 7
IDS = LETTER_PAIR_IDS + PIECES * TRAITS
LETTER_PAIRS = SYMBOLS * SYMBOLS
LARGEST_MARGIN = 30.0
NEIGHBOURHOOD = 6  # words on each side
LIST_FLAGS = 6


@helper
def describe_gap(
    lexicon: Lexicon, codes: Bytes, size: int, lattice: Lattice, cut: int, row: Floats
) -> int:
    """Write the two readings of a gap into `row`, and return how many features that took."""
    pieces, cuts = lattice
    gap = cuts[cut]
    left, right, across = pieces[gap.left], pieces[gap.right], pieces[gap.across]
    best = reading_cost(pieces, cuts[0].right)
    through = reading_cost(pieces, gap.left)
    whole = piece_at(0, min(size, LONGEST_PIECE))
    fits = size <= LONGEST_PIECE
    at = _put(
        row,
        int64(0),
        (
            min(gap.margin, LARGEST_MARGIN),
            np.tanh(gap.margin / 3),
            through - best,
            min(gap.forward + gap.backward - cuts[0].backward, LARGEST_MARGIN),
            min(pieces[whole].cost - cuts[0].backward, LARGEST_MARGIN) if fits else LARGEST_MARGIN,
            cost_of(pieces[whole].entry) if fits else UNKNOWN_COST,
            pieces[whole].spelling / min(size, LONGEST_PIECE),
            cuts[0].backward / size,
            np.log(size),
            1.0 * (left.previous == BEFORE),
            1.0 * (right.following == AFTER),
            1.0 * (across.previous == BEFORE),
            1.0 * (across.following == AFTER),
            1.0 * (across.start - left.start),
            1.0 * (across.end - right.end),
            1.0 * is_suffix(codes, right.start, right.end),
            1.0 * (codes[right.start - 1] == GERESH),
        ),
    )
    for index in (gap.left, gap.right, gap.across):
        at = _describe_piece(lexicon, codes, pieces[index], row, at)
    at = _put(row, at, respelled_cost(lexicon, codes, across.start, across.end))
    for index in (left.previous, right.following, across.previous, across.following):
        other = pieces[index]
        named = other.entry & (GIVEN_NAME | FAMILY_NAME) != 0
        at = _put(row, at, (min(other.cost, 40.0), field(other.entry, CORPUS), 1.0 * named))
    for first, second in (
        (int64(left.previous), gap.left),
        (gap.left, gap.right),
        (gap.right, int64(right.following)),
        (int64(across.previous), gap.across),
        (gap.across, int64(across.following)),
    ):
        at = _describe_pair(lexicon, codes, pieces[first], pieces[second], row, at)
    return at


@inline
def _put(row: Floats, at: int, values: tuple[float, ...]) -> int:
    for index in range(len(values)):
        row[at + index] = values[index]
    return at + len(values)


@helper
def _describe_piece(lexicon: Lexicon, codes: Bytes, piece: Any, row: Floats, at: int) -> int:
    start, end, entry = piece.start, piece.end, piece.entry
    stem_start, stem = best_stem(lexicon, codes, start, end)
    prefixed, prefixed_forms = prefixed_cost(lexicon, codes, start, end)
    inflected, inflections = inflected_cost(lexicon, codes, start, end)
    # A rare inflection under a prefix: strip one letter even where that leaves no known word.
    bare_start = stem_start if stem else start + 1
    bare = inflected_cost(lexicon, codes, bare_start, end)[0] if cost_of(entry) > 14 else 0.0
    inner_finals = marks = 0.0
    for inside in range(start, end - 1):
        inner_finals += among(codes[inside], FINALS)
        marks += GERESH <= codes[inside] <= QUOTE
    at = _put(
        row,
        at,
        (
            1.0 * (entry != 0),
            min(piece.cost, 50.0),
            field(entry, CORPUS),
            field(entry, WEB),
            np.log(end - start),
            min(piece.spelling, 60.0),
            piece.spelling / (end - start + 1),
            cost_of(stem),
            1.0 * (stem_start - start),
            1.0 * (stem & (GIVEN_NAME | FAMILY_NAME) != 0),
            prefixed,
            1.0 * prefixed_forms,
            inflected,
            np.sqrt(inflections),
            bare,
            min(inner_finals, 2.0),
            min(marks, 2.0),
            1.0 * among(codes[end - 1], HAVE_FINALS),
            1.0 * (end - start == 1),
        ),
    )
    for flag in range(LIST_FLAGS):
        row[at + flag] = entry >> FLAGS + flag & 1
    return at + LIST_FLAGS


@helper
def _describe_pair(
    lexicon: Lexicon, codes: Bytes, first: Any, second: Any, row: Floats, at: int
) -> int:
    """A pair's count beside what chance would give, and its counts without prefixes."""
    seen = without_first = without_second = -1.0
    if first.entry and second.entry:
        seen = pair_count(lexicon, first.key, second.key)
    if second.entry:
        start, stem = best_stem(lexicon, codes, first.start, first.end)
        if stem:
            without_first = pair_count(lexicon, key_of(codes, start, first.end), second.key)
    if first.entry:
        start, stem = best_stem(lexicon, codes, second.start, second.end)
        if stem:
            without_second = pair_count(lexicon, first.key, key_of(codes, start, second.end))
    expected = max(field(first.entry, CORPUS) - second.cost, -12.0)
    surprise = seen - expected if seen >= 0 else -np.exp(min(expected, 1.5))
    return _put(
        row, at, (1.0 * (seen >= 0), seen, expected, surprise, without_first, without_second)
    )


@helper
def describe_neighbourhood(codes: Bytes, words: Words, word: int, row: Floats, at: int) -> None:
    """How rare and how old-fashioned the words around are, and how long."""
    count = unknown = cost = bookish = length = 0.0
    for step in (-1, 1):
        for distance in range(1, NEIGHBOURHOOD + 1):
            other = word + step * distance
            if not same_text(codes, words, other - step, other):
                break
            entry = words.entries[other]
            count += 1
            length += min(words.ends[other] - words.starts[other], LONGEST_PIECE)
            if entry:
                cost += cost_of(entry)
                bookish += field(entry, CORPUS) - field(entry, WEB)
            else:
                unknown += 1
    known = count - unknown + 1
    means = (unknown / (count + 1), (cost + 9) / known, bookish / known, (length + 5) / (count + 1))
    _put(row, _put(row, at, means), (count,))


@helper
def same_text(codes: Bytes, words: Words, word: int, neighbour: int) -> bool:
    """Whether `neighbour`, one word away, exists and is near `word` in the same text."""
    if not 0 <= neighbour < len(words.starts):
        return False
    start, end = words.ends[min(word, neighbour)], words.starts[max(word, neighbour)]
    for at in range(start, min(end, start + 200)):
        if not codes[at]:
            return False
    return end - start < 200


@helper
def identify_gap(
    lexicon: Lexicon, codes: Bytes, lattice: Lattice, cut: int, ids: NDArray[np.int32]
) -> None:
    """The letters at each edge of the pieces, then the pieces themselves, for embeddings."""
    pieces, gap = lattice.pieces, lattice.cuts[cut]
    left, right, across = pieces[gap.left], pieces[gap.right], pieces[gap.across]
    before, after = pieces[left.previous], pieces[right.following]
    places = (
        before.end - 2,
        left.start,
        right.start - 2,
        right.start - 1,
        right.start,
        right.end - 2,
        right.end,
        after.start,
    )
    for column in range(LETTER_PAIR_IDS):
        first, second = int64(codes[places[column]]), int64(codes[places[column] + 1])
        # Nothing may be read from beyond the edge of the text.
        if not (second if column == 0 else first):
            first = second = 0
        ids[column] = first * SYMBOLS + second
    named = (
        int64(left.previous),
        gap.left,
        gap.right,
        int64(right.following),
        int64(across.previous),
        gap.across,
        int64(across.following),
    )
    for column in range(PIECES):
        piece = pieces[named[column]]
        at = LETTER_PAIR_IDS + column * TRAITS
        list_traits(lexicon, codes, piece.start, piece.end, piece.key, piece.entry, ids, at)
