"""Words that a space has broken. Only those with a clear sign of it are joined."""

from hebspace_cli.lexicon.morphology import key_cost
from hebspace_cli.lexicon.tables import UNKNOWN_COST, Lexicon, cost_of
from hebspace_cli.runtime.kernels import helper, int64
from hebspace_cli.spacing.marks import ALPHANUMERIC, LETTERS, QUOTES, run_end, run_start
from hebspace_cli.spacing.rules.numbers import TWO_LETTER_COST, WORD_COST
from hebspace_cli.spacing.rules.rule import rule
from hebspace_cli.spacing.rules.tidy.moves import Moves, gap, move
from hebspace_cli.text.affixes import LONGEST_PREFIX, is_prefix
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import Key, extend, key_of, keys_of, listed
from hebspace_cli.text.symbols import (
    FINALS,
    GERESH,
    HYPHEN,
    QUOTE,
    SPACE,
    Symbols,
    among,
    is_letter,
    symbol_set,
)
from hebspace_cli.text.words import Words

SPLIT_ACRONYM = rule(
    "split-acronym",
    "No space beside the geresh or gershayim of a known word",
    "חיילי צה \" ל ראו ג 'ירפה",
    "חיילי צה\"ל ראו ג'ירפה",
    tidy=True,
)
SPLIT_NIQQUD = rule(
    "split-niqqud", "No space between a letter and its niqqud", "ש ָלוֹם", "שָלוֹם", tidy=True
)
SPLIT_FINAL = rule(
    "split-final-letter",
    "No space before a lone final letter that completes a known word",
    "התנאים הכלליי ם",
    "התנאים הכלליים",
    tidy=True,
)

TAKE_GERESH, LAST_WITH_GERESH = symbol_set("גזצץתח"), symbol_set("גזץ")
ABBREVIATIONS = keys_of("וכו וגו וכד עמ מס פרופ גב רח טל")
NAMING_A_LETTER = keys_of("אות האות באות לאות מהאות סופית")
LONGEST_WORD, LONGEST_TAIL = 24, 3  # after gershayim: one letter and an ending
PIECE_COST = 14.0


@helper
def _joined_cost(lexicon: Lexicon, codes: Bytes, start: int, seam: int, end: int) -> float:
    """The cost of some symbols as one word, less spaces and any prefix well before the seam."""
    best = UNKNOWN_COST
    initial = not among(codes[seam + (codes[seam] == SPACE)], QUOTES)  # ש"ח and ג'ירפה need one
    for bare in range(start, min(start + LONGEST_PREFIX + 1, max(seam - initial, start + 1))):
        if end - start < LONGEST_WORD and (bare == start or is_prefix(codes, start, bare)):
            key = Key(0)
            for at in range(bare, end):
                key = key if codes[at] == SPACE else extend(key, codes[at])
            best = min(best, key_cost(lexicon, key) + 3 * (bare > start))
    return best


@helper
def is_split_word(lexicon: Lexicon, symbols: Symbols, mark: int) -> bool:
    """Whether a geresh or gershayim with a space beside it belongs inside a word."""
    codes = symbols.codes
    left, right = gap(symbols, mark, int64(-1)), gap(symbols, mark, int64(1))
    seam, head = mark - left, mark + right + 1
    if min(left, right) < 0 or left + right == 0:
        return False
    if not (is_letter(codes[seam - 1]) and is_letter(codes[head])):
        return False
    start, end = run_start(codes, seam, LETTERS), run_end(codes, head, LETTERS)
    if codes[mark] == QUOTE:
        if end - head > LONGEST_TAIL:
            return False
        if among(codes[end], QUOTES | ALPHANUMERIC) or (codes[end] == HYPHEN and not left):
            return False  # a quoted letter, or a prefix after a quotation
    elif not among(codes[seam - 1], TAKE_GERESH) or (end - head == 1 and not left):
        return False
    limit = WORD_COST
    if end - head > 1:  # the rest may be a word of its own
        rest = key_cost(lexicon, key_of(codes, head, end))
        limit = min(limit, rest + 2 * (left > 0) + (2 if rest > TWO_LETTER_COST else -1))
    return _joined_cost(lexicon, codes, start, seam, end) < limit


@helper
def split_acronym(lexicon: Lexicon, symbols: Symbols, mark: int, found: Moves, count: int) -> int:
    codes, name, nowhere = symbols.codes, int64(SPLIT_ACRONYM), int64(0)
    left = gap(symbols, mark, int64(-1))
    if is_split_word(lexicon, symbols, mark):
        count = move(found, count, name, mark, mark - left, mark, nowhere)
        end = mark + 1 + gap(symbols, mark, int64(1))
        return move(found, count, name, mark, mark + 1, end, nowhere)
    if left == 1 and codes[mark] != QUOTE and not is_letter(codes[mark + 1]):
        start = run_start(codes, mark - 1, LETTERS)
        for bare in range(start, start + 1 + is_prefix(codes, start, start + 1)):
            if mark - bare < 6 and listed(key_of(codes, bare, mark - 1), ABBREVIATIONS):
                to = (mark + 1) * among(codes[mark + 1], ALPHANUMERIC)
                return move(found, count, name, mark, mark - 1, mark, to)
        foreign = among(codes[mark - 2], LAST_WITH_GERESH) and mark - start > 3
        if foreign and not among(codes[mark + 1], ALPHANUMERIC):
            bare = run_start(codes, mark - 1, LETTERS | 1 << GERESH)
            plain = key_cost(lexicon, key_of(codes, bare, mark - 1))
            if _joined_cost(lexicon, codes, bare, mark - 1, mark + 1) < min(plain + 2, WORD_COST):
                return move(found, count, name, mark, mark - 1, mark, nowhere)
    return count


@helper
def split_niqqud(
    lexicon: Lexicon, symbols: Symbols, words: Words, word: int, found: Moves, count: int
) -> int:
    """After a word, a space with something invisible behind it."""
    codes, positions, data = symbols.codes, symbols.positions, symbols.data
    start, space = int64(words.starts[word]), int64(words.ends[word])
    at = int64(positions[space]) + 1
    while at + 2 < positions[space + 1] and data[at] == 0xE2:  # direction marks
        at += 3
    # Whatever is invisible in the Hebrew block is a point or an accent.
    if data[positions[space]] != 0x20 or at >= positions[space + 1] or data[at] | 1 != 0xD7:
        return count
    to = (space + 1) * among(codes[space + 1], ALPHANUMERIC)
    if is_letter(codes[space + 1]) and not among(codes[space - 1], FINALS):
        # The point may have ended its word, and then the space belongs after it.
        end = int64(words.ends[word + 1])
        pieces = max(cost_of(words.entries[word]), cost_of(words.entries[word + 1]))
        whole = _joined_cost(lexicon, codes, start, space, end)
        two = min(space - start, end - space - 1) > 1 and pieces < PIECE_COST
        to *= two and whole >= UNKNOWN_COST
    return move(found, count, int64(SPLIT_NIQQUD), space, space, space + 1, to)


@helper
def split_final(
    lexicon: Lexicon, symbols: Symbols, words: Words, word: int, found: Moves, count: int
) -> int:
    """`word` is a lone final letter."""
    codes, letter = symbols.codes, int64(words.starts[word])
    if word == 0 or gap(symbols, letter, int64(-1)) != 1 or words.ends[word - 1] != letter - 1:
        return count
    if among(codes[letter - 2], FINALS) or among(codes[letter + 1], QUOTES):
        return count
    named = listed(words.keys[word - 1], NAMING_A_LETTER)
    if codes[letter + 1] == SPACE and is_letter(codes[letter + 2]):
        named |= listed(words.keys[word + 1], NAMING_A_LETTER[-1:])
    start = int64(words.starts[word - 1])
    spaced_out = letter - start == 2 and codes[start - 1] == SPACE and is_letter(codes[start - 2])
    spaced_out = spaced_out and codes[start - 3] == SPACE
    known = _joined_cost(lexicon, codes, start, letter - 1, letter + 1) < UNKNOWN_COST
    if spaced_out or named or not known:
        return count
    to = (letter + 1) * among(codes[letter + 1], ALPHANUMERIC)
    return move(found, count, int64(SPLIT_FINAL), letter, letter - 1, letter, to)
