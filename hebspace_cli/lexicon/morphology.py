"""Known relatives of a word: what makes an unseen inflection or a typo look like one word."""

import numpy as np

from hebspace_cli.lexicon.tables import UNKNOWN_COST, Lexicon, cost_of, word_entry
from hebspace_cli.runtime.kernels import helper, int64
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
    symbols_of,
)

COMMON_ENDINGS = np.array([(*symbols_of(e), 0)[:2] for e in ("ה", "ת", "י", "ו", "ים", "ות")])
VOWEL_LETTERS = np.array(symbols_of("וי"))
SOUND_ALIKES = ("טת", "אעה", "כקח", "סש", "בו")


def _next_sound_alike() -> Bytes:
    table = np.arange(SYMBOLS, dtype=np.uint8)
    for group in map(symbols_of, SOUND_ALIKES):
        table[group] = np.roll(group, 1)
    return table


NEXT_SOUND_ALIKE = _next_sound_alike()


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
def prefixed_cost(lexicon: Lexicon, codes: Bytes, start: int, end: int) -> tuple[float, int]:
    """The commonest form with a prefix letter added, and how many such forms are known."""
    best, known = UNKNOWN_COST, 0
    key, power = key_of(codes, start, end), POWERS[Key(end - start)]
    for letter in range(len(PREFIX_LETTERS)):
        cost = key_cost(lexicon, Key(PREFIX_LETTERS[letter]) * power + key)
        best = min(best, cost)
        known += cost < UNKNOWN_COST
    return best, known


@helper
def inflected_cost(lexicon: Lexicon, codes: Bytes, start: int, end: int) -> tuple[float, int]:
    """The commonest form with the suffix stripped or swapped, and how many are known."""
    own = key_of(codes, start, end)
    best, known = UNKNOWN_COST, 0
    for cut in range(max(start + 3, end - LONGEST_SUFFIX), end + 1):
        last = int64(codes[cut - 1])
        if cut < end and (among(last, FINALS) or not is_suffix(codes, cut, end)):
            continue
        head = key_of(codes, start, cut - 1)
        stem = extend(head, last + among(last, FINALS))
        for ending in range(-1, len(COMMON_ENDINGS)):
            if ending < 0:
                key = extend(head, last - among(last, HAVE_FINALS))
            else:
                key = extend(stem, COMMON_ENDINGS[ending, 0])
                if COMMON_ENDINGS[ending, 1]:
                    key = extend(key, COMMON_ENDINGS[ending, 1])
            cost = key_cost(lexicon, key) if key != own else UNKNOWN_COST
            best = min(best, cost)
            known += cost < UNKNOWN_COST
    return best, known


@helper
def respelled_cost(lexicon: Lexicon, codes: Bytes, start: int, end: int) -> tuple[float, float]:
    """The commonest word one slip away: by a vowel letter or a doubling, and by anything else."""
    spelling = typo = UNKNOWN_COST
    # A key is a polynomial, so each variant is its head times a power, plus the unchanged tail.
    head, whole = Key(0), key_of(codes, start, end)
    for at in range(start, end):
        letter, following = codes[at], codes[at + 1]
        power = POWERS[Key(end - at - 1)]
        tail = whole - extend(head, letter) * power
        if at > start:
            dropped = key_cost(lexicon, head * power + tail)
            if letter in (VOWEL_LETTERS[0], VOWEL_LETTERS[1]) or letter == codes[at - 1]:
                spelling = min(spelling, dropped)
            else:
                typo = min(typo, dropped)
            for vowel in range(len(VOWEL_LETTERS)):
                added = extend(extend(head, VOWEL_LETTERS[vowel]), letter) * power + tail
                spelling = min(spelling, key_cost(lexicon, added))
        if at + 1 < end and letter != following:
            change = (Key(following) - Key(letter)) * (power - POWERS[Key(end - at - 2)])
            typo = min(typo, key_cost(lexicon, whole + change))
        other = NEXT_SOUND_ALIKE[letter]
        while other != letter:
            typo = min(typo, key_cost(lexicon, extend(head, other) * power + tail))
            other = NEXT_SOUND_ALIKE[other]
        head = extend(head, letter)
    return spelling, typo
