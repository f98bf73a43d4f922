"""What the lexicon says about one gap, as the features and ids that the networks read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.lexicon.lattice import (
    AFTER,
    BEFORE,
    LONGEST_PIECE,
    LONGEST_RUN,
    Lattice,
    piece_at,
    reading_cost,
)
from hebspace_cli.lexicon.morphology import (
    ask_inflected,
    ask_mistyped,
    ask_prefixed,
    ask_respelled,
    best_stem,
)
from hebspace_cli.lexicon.probes import Probes, commonest, probe
from hebspace_cli.lexicon.tables import (
    CHECKED_WORD,
    CORPUS,
    CRAWLED_WORD,
    FAMILY_NAME,
    GIVEN_NAME,
    PLACE_NAME,
    TITLE_WORD,
    UNKNOWN_COST,
    WEB,
    Lexicon,
    cost_of,
    field,
    pair_count,
    prefetch_pair,
)
from hebspace_cli.lexicon.traits import TRAITS, list_traits
from hebspace_cli.runtime.kernels import helper, inline, int64
from hebspace_cli.text.affixes import is_suffix
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import key_of
from hebspace_cli.text.symbols import (
    FINALS,
    GERESH,
    HAVE_FINALS,
    NEWLINE,
    PERIOD,
    QUOTE,
    SYMBOLS,
    among,
)
from hebspace_cli.text.words import Words, mark_key

LETTER_PAIR_IDS, PIECES = 8, 7
IDS = LETTER_PAIR_IDS + PIECES * TRAITS
LETTER_PAIRS = SYMBOLS * SYMBOLS
LARGEST_MARGIN = 30.0
LOGS = np.log(np.maximum(np.arange(LONGEST_RUN + 1), 1))
PERSON = GIVEN_NAME | FAMILY_NAME
NEIGHBOURHOOD = 6  # words on each side
RARE_COST = 14
Bounds = tuple[int, int, int, int]  # in `Probes`, of a piece's prefixed, inflected and bare forms


@helper
def describe_readings(codes: Bytes, size: int, lattice: Lattice, cut: int, row: Any) -> None:
    """The features that the lattice already holds. `row` is a record of FEATURES."""
    pieces, cuts = lattice.pieces, lattice.cuts
    gap = cuts[cut]
    left, right, across = pieces[gap.left], pieces[gap.right], pieces[gap.across]
    whole = pieces[piece_at(0, min(size, LONGEST_PIECE))]
    fits, best = size <= LONGEST_PIECE, cuts[0].backward
    readings = row.readings
    readings.margin = min(gap.margin, LARGEST_MARGIN)
    readings.soft_margin = np.tanh(gap.margin / 3)
    readings.behind_best = reading_cost(pieces, gap.left) - reading_cost(pieces, cuts[0].right)
    readings.behind_best_by_words = min(gap.forward + gap.backward - best, LARGEST_MARGIN)
    readings.whole_word_behind = min(whole.cost - best, LARGEST_MARGIN) if fits else LARGEST_MARGIN
    readings.whole_word_cost = cost_of(whole.entry) if fits else UNKNOWN_COST
    readings.whole_word_spelling = whole.spelling / min(size, LONGEST_PIECE)
    readings.cost_per_letter = best / size
    readings.log_length = LOGS[size]
    readings.left_starts_word = left.previous == BEFORE
    readings.right_ends_word = right.following == AFTER
    readings.across_starts_word = across.previous == BEFORE
    readings.across_ends_word = across.following == AFTER
    readings.across_start_shift = across.start - left.start
    readings.across_end_shift = across.end - right.end
    readings.right_is_suffix = is_suffix(codes, right.start, right.end)
    readings.after_geresh = codes[right.start - 1] == GERESH
    _describe_piece(codes, left, row.left)
    _describe_piece(codes, right, row.right)
    _describe_piece(codes, across, row.across)
    _describe_neighbour(pieces[left.previous], row.before_left)
    _describe_neighbour(pieces[right.following], row.after_right)
    _describe_neighbour(pieces[across.previous], row.before_across)
    _describe_neighbour(pieces[across.following], row.after_across)


@helper
def _describe_piece(codes: Bytes, piece: Any, row: Any) -> None:
    start, end, entry = piece.start, piece.end, piece.entry
    inner_finals = marks = 0
    for inside in range(start, end - 1):
        inner_finals += among(codes[inside], FINALS)
        marks += GERESH <= codes[inside] <= QUOTE
    row.known, row.cost = entry != 0, min(piece.cost, 50.0)
    row.corpus, row.web = field(entry, CORPUS), field(entry, WEB)
    row.log_length, row.lone_letter = LOGS[end - start], end - start == 1
    row.spelling = min(piece.spelling, 60.0)
    row.spelling_per_letter = piece.spelling / (end - start + 1)
    row.inner_finals, row.inner_marks = min(inner_finals, 2), min(marks, 2)
    row.lacks_final = among(codes[end - 1], HAVE_FINALS)
    row.given_name, row.family_name = entry & GIVEN_NAME != 0, entry & FAMILY_NAME != 0
    row.place_name, row.title_word = entry & PLACE_NAME != 0, entry & TITLE_WORD != 0
    row.checked_word, row.crawled_word = entry & CHECKED_WORD != 0, entry & CRAWLED_WORD != 0


@inline
def _describe_neighbour(piece: Any, row: Any) -> None:
    row.cost, row.corpus = min(piece.cost, 40.0), field(piece.entry, CORPUS)
    row.is_name = piece.entry & PERSON != 0


@helper
def describe_relatives(
    lexicon: Lexicon, codes: Bytes, lattice: Lattice, cut: int, row: Any
) -> None:
    """The features that take further look-ups."""
    pieces, gap, probes = lattice.pieces, lattice.cuts[cut], lattice.probes
    left, right, across = pieces[gap.left], pieces[gap.right], pieces[gap.across]
    for index in _pieces_at(lattice, cut):
        piece = pieces[index]
        piece.stem_start, piece.stem = best_stem(lexicon, codes, piece.start, piece.end)
    _prefetch_pairs(lexicon, codes, lattice, cut, False)
    left_forms = _ask_forms(lexicon, codes, left, probes, int64(0))
    right_forms = _ask_forms(lexicon, codes, right, probes, left_forms[-1])
    across_forms = _ask_forms(lexicon, codes, across, probes, right_forms[-1])
    respelled = ask_respelled(lexicon, codes, across.start, across.end, probes, across_forms[-1])
    mistyped = ask_mistyped(lexicon, codes, across.start, across.end, probes, respelled)
    _prefetch_pairs(lexicon, codes, lattice, cut, True)
    probe(lexicon, probes, mistyped)
    _describe_forms(left, probes, left_forms, row.left)
    _describe_forms(right, probes, right_forms, row.right)
    _describe_forms(across, probes, across_forms, row.across)
    row.respelled.spelling_cost = commonest(probes, across_forms[-1], respelled)[0]
    row.respelled.typo_cost = commonest(probes, respelled, mistyped)[0]
    _describe_pair(lexicon, codes, pieces[left.previous], left, row.into_left)
    _describe_pair(lexicon, codes, left, right, row.at_gap)
    _describe_pair(lexicon, codes, right, pieces[right.following], row.out_of_right)
    _describe_pair(lexicon, codes, pieces[across.previous], across, row.into_across)
    _describe_pair(lexicon, codes, across, pieces[across.following], row.out_of_across)
    row.seam.left_ends_line = pair_count(lexicon, left.key, mark_key(NEWLINE))
    row.seam.left_ends_sentence = pair_count(lexicon, left.key, mark_key(PERIOD))
    row.seam.right_starts_line = pair_count(lexicon, mark_key(NEWLINE), right.key)


@helper
def _prefetch_pairs(
    lexicon: Lexicon, codes: Bytes, lattice: Lattice, cut: int, entries: bool
) -> None:
    """Those that the lattice has not read. They arrive while the forms are looked up."""
    pieces, named = lattice.pieces, _pieces_at(lattice, cut)
    for place in (0, 1, 2, 4, 5):
        first, second = pieces[named[place]], pieces[named[place + 1]]
        if second.entry and first.stem:
            prefetch_pair(lexicon, key_of(codes, first.stem_start, first.end), second.key, entries)
        if first.entry and second.stem:
            prefetch_pair(lexicon, first.key, key_of(codes, second.stem_start, second.end), entries)
    left, right = pieces[named[1]].key, pieces[named[2]].key
    prefetch_pair(lexicon, left, mark_key(NEWLINE), entries)
    prefetch_pair(lexicon, left, mark_key(PERIOD), entries)
    prefetch_pair(lexicon, mark_key(NEWLINE), right, entries)


@inline
def _pieces_at(lattice: Lattice, cut: int) -> tuple[int, ...]:
    """The four pieces of the reading through a gap, then the three of the one across it."""
    pieces, gap = lattice.pieces, lattice.cuts[cut]
    return (
        int64(pieces[gap.left].previous),
        gap.left,
        gap.right,
        int64(pieces[gap.right].following),
        int64(pieces[gap.across].previous),
        gap.across,
        int64(pieces[gap.across].following),
    )


@helper
def _ask_forms(lexicon: Lexicon, codes: Bytes, piece: Any, probes: Probes, first: int) -> Bounds:
    prefixed = ask_prefixed(lexicon, codes, piece.start, piece.end, probes, first)
    inflected = last = ask_inflected(lexicon, codes, piece.start, piece.end, probes, prefixed)
    if cost_of(piece.entry) > RARE_COST:
        # A rare inflection under a prefix: strip one letter even where that leaves no known word.
        bare = piece.stem_start if piece.stem else piece.start + 1
        last = ask_inflected(lexicon, codes, bare, piece.end, probes, inflected)
    return first, prefixed, inflected, last


@helper
def _describe_forms(piece: Any, probes: Probes, forms: Bounds, row: Any) -> None:
    first, prefixed, inflected, last = forms
    row.stem_cost, row.prefix_length = cost_of(piece.stem), piece.stem_start - piece.start
    row.stem_is_name = piece.stem & PERSON != 0
    row.prefixed_cost, row.prefixed_forms = commonest(probes, first, prefixed)
    row.inflected_cost, inflections = commonest(probes, prefixed, inflected)
    row.inflections = np.sqrt(inflections)
    is_rare = cost_of(piece.entry) > RARE_COST
    row.bare_inflected_cost = commonest(probes, inflected, last)[0] if is_rare else 0.0


@helper
def _describe_pair(lexicon: Lexicon, codes: Bytes, first: Any, second: Any, row: Any) -> None:
    """A pair's count beside what chance would give, and its counts without prefixes."""
    count = row.without_first_prefix = row.without_second_prefix = -1.0
    if first.entry and second.entry:
        count = pair_count(lexicon, first.key, second.key)
    if second.entry and first.stem:
        stem = key_of(codes, first.stem_start, first.end)
        row.without_first_prefix = pair_count(lexicon, stem, second.key)
    if first.entry and second.stem:
        stem = key_of(codes, second.stem_start, second.end)
        row.without_second_prefix = pair_count(lexicon, first.key, stem)
    expected = max(field(first.entry, CORPUS) - second.cost, -12.0)
    row.seen, row.count, row.expected = count >= 0, count, expected
    row.surprise = count - expected if count >= 0 else -np.exp(min(expected, 1.5))


@helper
def describe_neighbourhood(codes: Bytes, words: Words, word: int, row: Any) -> None:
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
    row.unknown_share, row.cost = unknown / (count + 1), (cost + 9) / known
    row.bookishness, row.length, row.words = bookish / known, (length + 5) / (count + 1), count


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
def identify_gap(codes: Bytes, lattice: Lattice, cut: int, ids: NDArray[np.int32]) -> None:
    """The letters at each edge of the pieces, then the pieces themselves, for embeddings.

    It follows `describe_relatives`, which finds their stems.
    """
    pieces, gap = lattice.pieces, lattice.cuts[cut]
    left, right = pieces[gap.left], pieces[gap.right]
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
    named = _pieces_at(lattice, cut)
    for column in range(PIECES):
        piece = pieces[named[column]]
        spelled = piece.start, piece.stem_start, piece.end
        at = LETTER_PAIR_IDS + column * TRAITS
        list_traits(codes, spelled, piece.key, piece.entry, piece.stem, ids, at)
