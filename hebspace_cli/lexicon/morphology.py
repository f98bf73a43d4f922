"""Known relatives of a word: what makes an unseen inflection or a typo look like one word."""

import numpy as np

from hebspace_cli.lexicon.probes import Probes, ask, probe
from hebspace_cli.lexicon.tables import UNKNOWN_COST, Lexicon, cost_of, word_entry
from hebspace_cli.runtime.kernels import helper, inline, int64
from hebspace_cli.text.affixes import (
    LONGEST_PREFIX,
    LONGEST_SUFFIX,
    PREFIX_LETTERS,
    is_suffix,
    prefix_lengths,
)
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import POWERS, Key, extend, key_of
from hebspace_cli.text.symbols import (
    FINALS,
    HAVE_FINALS,
    SYMBOLS,
    among,
    symbol_set,
    symbols_of,
)

COMMON_ENDINGS = np.array([(*symbols_of(e), 0)[:2] for e in ("ה", "ת", "י", "ו", "ים", "ות")])
VOWEL_LETTERS, VOWEL_SET = np.array(symbols_of("וי")), symbol_set("וי")
MOST_RELATIVES = 4 * len(POWERS)  # the room that these functions need in `probes`
SOUND_ALIKES = ("טת", "אעה", "כקח", "סש", "בו")


def _sounds_like() -> Bytes:
    """By a letter: the others of its group, padded with 0."""
    table = np.zeros((SYMBOLS, max(map(len, SOUND_ALIKES)) - 1), np.uint8)
    for group in map(symbols_of, SOUND_ALIKES):
        for letter in group:
            table[letter, : len(group) - 1] = [other for other in group if other != letter]
    return table


SOUNDS_LIKE = _sounds_like()


@helper
def key_cost(lexicon: Lexicon, key: Key) -> float:
    return cost_of(word_entry(lexicon, key))


@helper
def best_stem(lexicon: Lexicon, codes: Bytes, start: int, end: int) -> tuple[int, int]:
    """Where the commonest word left by stripping a prefix starts, and its entry."""
    lengths = prefix_lengths(codes, start, end - 2)
    best_start, best = start, 0
    for length in range(1, LONGEST_PREFIX + 1):
        if among(length, lengths):
            entry = word_entry(lexicon, key_of(codes, start + length, end))
            if cost_of(entry) < cost_of(best):
                best_start, best = start + length, entry
    return best_start, best


@helper
def _commonest(lexicon: Lexicon, probes: Probes, count: int) -> tuple[float, int]:
    """The lowest cost among the first keys of `probes`, and how many are known."""
    best, known = UNKNOWN_COST, 0
    for place in range(probe(lexicon, probes, count)):
        cost = cost_of(probes.entries[Key(probes.passed[place])])
        best = min(best, cost)
        known += cost < UNKNOWN_COST
    return best, known


@helper
def prefixed_cost(
    lexicon: Lexicon, codes: Bytes, start: int, end: int, probes: Probes
) -> tuple[float, int]:
    """The commonest form with a prefix letter added, and how many such forms are known."""
    key, power = key_of(codes, start, end), POWERS[Key(end - start)]
    for letter in range(len(PREFIX_LETTERS)):
        ask(lexicon, probes, letter, Key(PREFIX_LETTERS[letter]) * power + key, True)
    return _commonest(lexicon, probes, len(PREFIX_LETTERS))


@helper
def inflected_cost(
    lexicon: Lexicon, codes: Bytes, start: int, end: int, probes: Probes
) -> tuple[float, int]:
    """The commonest form with the suffix stripped or swapped, and how many are known."""
    own, count = key_of(codes, start, end), int64(0)
    for cut in range(max(start + 3, end - LONGEST_SUFFIX), end + 1):
        last = int64(codes[cut - 1])
        if cut < end and (among(last, FINALS) or not is_suffix(codes, cut, end)):
            continue
        head = key_of(codes, start, cut - 1)
        stem, key = (
            extend(head, last + among(last, FINALS)),
            extend(head, last - among(last, HAVE_FINALS)),
        )
        count = ask(lexicon, probes, count, key, key != own)
        for ending in range(len(COMMON_ENDINGS)):
            key = extend(stem, COMMON_ENDINGS[ending, 0])
            if COMMON_ENDINGS[ending, 1]:
                key = extend(key, COMMON_ENDINGS[ending, 1])
            count = ask(lexicon, probes, count, key, key != own)
    return _commonest(lexicon, probes, count)


@helper
def respelled_cost(lexicon: Lexicon, codes: Bytes, start: int, end: int, probes: Probes) -> float:
    """The commonest word with a vowel letter more or less, or without a doubling."""
    # A key is a polynomial, so each variant is its head times a power, plus the unchanged tail.
    head, whole, count = Key(codes[start]), key_of(codes, start, end), int64(0)
    for at in range(start + 1, end):
        letter, power = codes[Key(at)], POWERS[Key(end - at - 1)]
        tail = whole - extend(head, letter) * power
        count = ask(lexicon, probes, count, head * power + tail, _is_optional(codes, at))
        for vowel in range(len(VOWEL_LETTERS)):
            added = extend(extend(head, VOWEL_LETTERS[vowel]), letter) * power + tail
            count = ask(lexicon, probes, count, added, True)
        head = extend(head, letter)
    return _commonest(lexicon, probes, count)[0]


@helper
def typo_cost(lexicon: Lexicon, codes: Bytes, start: int, end: int, probes: Probes) -> float:
    """The commonest word with any other letter dropped, two swapped, or one misheard."""
    head, whole, count = Key(0), key_of(codes, start, end), int64(0)
    for at in range(start, end):
        letter, following, power = codes[Key(at)], codes[Key(at + 1)], POWERS[Key(end - at - 1)]
        tail = whole - extend(head, letter) * power
        count = ask(
            lexicon, probes, count, head * power + tail, (at > start) & ~_is_optional(codes, at)
        )
        if at + 1 < end:
            change = (Key(following) - Key(letter)) * (power - POWERS[Key(end - at - 2)])
            count = ask(lexicon, probes, count, whole + change, letter != following)
        for other in SOUNDS_LIKE[letter]:
            count = ask(lexicon, probes, count, extend(head, other) * power + tail, other != 0)
        head = extend(head, letter)
    return _commonest(lexicon, probes, count)[0]


@inline
def _is_optional(codes: Bytes, at: int) -> bool:
    letter = codes[Key(at)]
    return among(letter, VOWEL_SET) | (letter == codes[Key(at - 1)])
