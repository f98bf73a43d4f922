"""A Hebrew word that touches a number or a Latin word. The lexicon tells words from affixes."""

from hebspace_cli.lexicon.morphology import key_cost
from hebspace_cli.lexicon.tables import Lexicon, cost_of, pair_count
from hebspace_cli.runtime.kernels import helper, inline, int64
from hebspace_cli.spacing.marks import byte_at, run_end
from hebspace_cli.spacing.rules.rule import rule
from hebspace_cli.text.affixes import is_prefix, is_suffix
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import key_of, keys_of, listed
from hebspace_cli.text.symbols import (
    BLANKS,
    DIGIT,
    HYPHEN,
    LATIN,
    SIGN,
    SPACE,
    Symbols,
    among,
    is_letter,
)
from hebspace_cli.text.words import mark_key

AFTER_NUMBER = rule("after-number", "Between a number and a word", "כבר 200שנה", "כבר 200 שנה")
BEFORE_NUMBER = rule("before-number", "Between a word and a number", "במשך11 שעות", "במשך 11 שעות")
AFTER_LATIN = rule(
    "after-latin", "Between a Latin word and a Hebrew one", "מכשיר Androidחדש", "מכשיר Android חדש"
)
BEFORE_LATIN = rule(
    "before-latin", "Between a Hebrew word and a Latin one", "המלון שלHilton", "המלון של Hilton"
)

PRONOUNS = keys_of("כן הם הן")  # endings that are also common words
# The highest cost, in nats, at which letters beside a digit or a Latin letter count as a word.
WORD_COST, TWO_LETTER_COST, PREFIX_LIKE_COST = 17.0, 10.5, 5.0
EVERYDAY_COST = 7.5
# The log count of a word before a number, plus its cost: this rises with the share of such uses.
NUMBERED = 14.0


@helper
def stands_alone(codes: Bytes, start: int, end: int, entry: int) -> bool:
    """Whether letters that touch a number or a Latin word are a word, not its prefix or index."""
    limit = PREFIX_LIKE_COST if is_prefix(codes, start, end) else WORD_COST
    if end - start == 2:
        # One stray character between letters is a slip inside a word: בל6נג
        slip = (is_letter(codes[end + 1]) and DIGIT <= codes[end] <= LATIN) or (
            is_letter(codes[start - 2]) and DIGIT <= codes[start - 1] <= LATIN
        )
        limit = min(limit, EVERYDAY_COST if slip else TWO_LETTER_COST)
    return end - start > 1 and cost_of(entry) < limit


@helper
def is_footnote(lexicon: Lexicon, codes: Bytes, start: int, end: int) -> bool:
    """Whether digits follow a word that seldom takes a number: a note's mark, or part of a name."""
    stop = run_end(codes, end, 1 << DIGIT)
    if not 0 < stop - end <= 3 or (codes[stop + 1] == DIGIT and not among(codes[stop], BLANKS)):
        return False
    key = key_of(codes, start, end)
    pairs = pair_count(lexicon, key, mark_key(int64(DIGIT)))
    if pairs >= 0 and pairs + key_cost(lexicon, key) >= NUMBERED:
        return False
    counts = codes[stop] == SIGN or is_letter(codes[stop + (codes[stop] == SPACE)])
    return not counts or (stop == end + 1 and pairs < 0)


@helper
def is_stray_letter(symbols: Symbols, at: int) -> bool:
    """One small Latin letter in a Hebrew word is a slip, and an X stands for a name."""
    alone = symbols.codes[at - 1] != LATIN and symbols.codes[at + 1] != LATIN
    return alone and (byte_at(symbols, at) >= 0x61 or byte_at(symbols, at) == 0x58)


@inline
def is_index(length: int, entry: int) -> bool:
    """Whether a word is too short and too rare to be more than an index or an initial."""
    return length <= 2 and cost_of(entry) > TWO_LETTER_COST


@helper
def is_ending(codes: Bytes, start: int, end: int) -> bool:
    return is_suffix(codes, start, end) and not listed(key_of(codes, start, end), PRONOUNS)


@helper
def starts_number(codes: Bytes, start: int, end: int) -> bool:
    """Whether a lone letter is the prefix of a number or a Latin word: ב-2020"""
    head = end + 1 + (codes[end + 1] == SPACE) if codes[end] == HYPHEN else end
    return DIGIT <= codes[head] <= LATIN and is_prefix(codes, start, end)
