"""Known relatives of a word: what makes an unseen inflection or a typo look like one word."""

import numpy as np

from hebspace_cli.lexicon.probes import Probes, ask
from hebspace_cli.lexicon.tables import Lexicon, cost_of, word_entry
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
MOST_RELATIVES = 4 * len(POWERS)  # of one kind, for one piece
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


# Each of these asks for some forms after the first `count` of `probes`, and returns the new count.
@helper
def ask_prefixed(
    lexicon: Lexicon, codes: Bytes, start: int, end: int, probes: Probes, count: int
) -> int:
    """With a prefix letter added."""
    key, power = key_of(codes, start, end), POWERS[Key(end - start)]
    for letter in range(len(PREFIX_LETTERS)):
        count = ask(lexicon, probes, count, Key(PREFIX_LETTERS[letter]) * power + key, True)
    return count


@helper
def ask_inflected(
    lexicon: Lexicon, codes: Bytes, start: int, end: int, probes: Probes, count: int
) -> int:
    """With the suffix stripped or swapped."""
    own = key_of(codes, start, end)
    for cut in range(max(start + 3, end - LONGEST_SUFFIX), end + 1):
        last = int64(codes[cut - 1])
        if cut < end and (among(last, FINALS) or not is_suffix(codes, cut, end)):
            continue
        head = key_of(codes, start, cut - 1)
        stem = extend(head, last + among(last, FINALS))
        key = extend(head, last - among(last, HAVE_FINALS))
        count = ask(lexicon, probes, count, key, key != own)
        for ending in range(len(COMMON_ENDINGS)):
            key = extend(stem, COMMON_ENDINGS[ending, 0])
            if COMMON_ENDINGS[ending, 1]:
                key = extend(key, COMMON_ENDINGS[ending, 1])
            count = ask(lexicon, probes, count, key, key != own)
    return count


@helper
def ask_respelled(
    lexicon: Lexicon, codes: Bytes, start: int, end: int, probes: Probes, count: int
) -> int:
    """With a vowel letter more or less, or without a doubling."""
    # A key is a polynomial, so each variant is its head times a power, plus the unchanged tail.
    head, whole = Key(codes[start]), key_of(codes, start, end)
    for at in range(start + 1, end):
        letter, power = codes[Key(at)], POWERS[Key(end - at - 1)]
        tail = whole - extend(head, letter) * power
        count = ask(lexicon, probes, count, head * power + tail, _is_optional(codes, at))
        for vowel in range(len(VOWEL_LETTERS)):
            added = extend(extend(head, VOWEL_LETTERS[vowel]), letter) * power + tail
            count = ask(lexicon, probes, count, added, True)
        head = extend(head, letter)
    return count


@helper
def ask_mistyped(
    lexicon: Lexicon, codes: Bytes, start: int, end: int, probes: Probes, count: int
) -> int:
    """With any other letter dropped, two swapped, or one misheard."""
    head, whole = Key(0), key_of(codes, start, end)
    for at in range(start, end):
        letter, following, power = codes[Key(at)], codes[Key(at + 1)], POWERS[Key(end - at - 1)]
        tail = whole - extend(head, letter) * power
        needed = at > start and not _is_optional(codes, at)
        count = ask(lexicon, probes, count, head * power + tail, needed)
        if at + 1 < end:
            change = (Key(following) - Key(letter)) * (power - POWERS[Key(end - at - 2)])
            count = ask(lexicon, probes, count, whole + change, letter != following)
        other = NEXT_SOUND_ALIKE[letter]
        while other != letter:
            count = ask(lexicon, probes, count, extend(head, other) * power + tail, True)
            other = NEXT_SOUND_ALIKE[other]
        head = extend(head, letter)
    return count


@inline
def _is_optional(codes: Bytes, at: int) -> bool:
    letter = codes[Key(at)]
    return among(letter, VOWEL_SET) | (letter == codes[Key(at - 1)])
