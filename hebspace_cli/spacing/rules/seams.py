"""The walk over a batch's words, which asks the rule for whatever touches each one."""

import numpy as np

from hebspace_cli.lexicon.tables import Lexicon, cost_of
from hebspace_cli.runtime.kernels import helper, int64, kernel
from hebspace_cli.spacing.marks import QUOTES, STOPS, run_end
from hebspace_cli.spacing.rules.brackets import (
    AFTER_BRACKET,
    BEFORE_BRACKET,
    QUOTATION,
    closes_remark,
    opens_remark,
    quotation,
)
from hebspace_cli.spacing.rules.numbers import (
    AFTER_LATIN,
    AFTER_NUMBER,
    BEFORE_LATIN,
    BEFORE_NUMBER,
    TWO_LETTER_COST,
    is_ending,
    is_footnote,
    is_stray_letter,
    stands_alone,
    starts_number,
)
from hebspace_cli.spacing.rules.rule import RuleEdits
from hebspace_cli.spacing.rules.signs import (
    AFTER_BOLD,
    AFTER_SYMBOL,
    BEFORE_SYMBOL,
    ends_bold,
    ends_symbol,
    starts_symbol,
)
from hebspace_cli.spacing.rules.stops import (
    AFTER_COLON,
    LIST_LETTERS,
    SCRAP_COST,
    goes_on,
    rule_after,
    stop_after_word,
    stop_before_word,
)
from hebspace_cli.text.affixes import is_prefix
from hebspace_cli.text.symbols import (
    BLANKS,
    CLOSE,
    COLON,
    COMMA,
    DIGIT,
    FINALS,
    LATIN,
    OPEN,
    OTHER,
    PERIOD,
    QUOTE,
    SIGN,
    SPACE,
    Symbols,
    among,
    is_letter,
)
from hebspace_cli.text.words import Words

FOREIGN = 1 << DIGIT | 1 << LATIN
SHORTEST_QUOTED_PAIR = 7


@kernel
def find_seams(lexicon: Lexicon, symbols: Symbols, words: Words, found: RuleEdits) -> int:
    codes = symbols.codes
    count = 0
    for word in range(len(words.starts)):
        start, end = int64(words.starts[word]), int64(words.ends[word])
        # Few words get past this, which is kept free of branches.
        after, beyond = codes[np.uint64(end)], codes[np.uint64(end + 1)]
        open_before = among(codes[np.uint64(start - 1)], ~BLANKS)
        open_after = among(after, FOREIGN) | (among(after, ~BLANKS) & among(beyond, ~BLANKS))
        unknown = (words.entries[word] == 0) & (end - start >= SHORTEST_QUOTED_PAIR)
        if not (open_before | open_after | unknown):
            continue
        for side in range(3):
            place, rule = int64(0), int64(0)
            if side == 0 and open_before:
                place, rule = _before(lexicon, symbols, words, word)
            elif side == 1 and unknown:
                place = quotation(lexicon, codes, start, end)
                rule = QUOTATION * (place > 0)
            elif side == 2 and open_after:
                place, rule = _after(lexicon, symbols, start, end, int64(words.entries[word]))
            if rule and (count == 0 or found.places[count - 1] < place):
                found.places[count], found.words[count], found.rules[count] = place, word, rule
                count += 1
    return count


@helper
def _before(lexicon: Lexicon, symbols: Symbols, words: Words, word: int) -> tuple[int, int]:
    """Where a space is missing on the way into a word, and by which rule; rule 0 if none is."""
    codes = symbols.codes
    start, end = int64(words.starts[word]), int64(words.ends[word])
    mark, earlier = codes[start - 1], codes[start - 2]
    entry = int64(words.entries[word])
    if among(mark, FOREIGN):
        alone = stands_alone(codes, start, end, entry) and not is_stray_letter(symbols, start - 1)
        # One digit or letter before a rare word, and after no common one, is a slip inside it.
        slip = earlier not in (LATIN, OTHER) if mark == LATIN else is_letter(earlier)
        if slip and mark == DIGIT:
            left = int64(words.starts[word - 1])
            common = start - left > 2 and cost_of(int64(words.entries[word - 1])) < SCRAP_COST
            slip = not (common or is_prefix(codes, left, start - 1))
        if slip and cost_of(entry) > TWO_LETTER_COST:
            return start, 0
        rule = AFTER_NUMBER if mark == DIGIT else AFTER_LATIN
        return start, rule * (alone and not is_ending(codes, start, end))
    if mark == QUOTE:
        return start - 1, AFTER_COLON * (earlier == COLON)
    if mark == OPEN:
        opens = among(earlier, STOPS | 1 << DIGIT | 1 << CLOSE) and opens_remark(codes, start - 1)
        return start - 1, BEFORE_BRACKET * opens
    if among(codes[start], FINALS):  # no word starts so
        return start, 0
    if end - start == 1:
        # A lone letter is a number or an initial, unless it is a prefix or opens a list item.
        initials = is_letter(earlier) and not is_letter(codes[start - 3])
        item = mark == codes[end] == PERIOD and codes[end + 1] == SPACE and is_letter(earlier)
        item = item and words.starts[word - 1] < start - 3 and among(codes[start], LIST_LETTERS)
        if is_letter(earlier) and words.starts[word - 1] < start - 4:  # after a long word
            item |= mark == codes[end] == PERIOD and is_letter(codes[end + 1])
            item |= mark == COMMA and codes[end] == SPACE and is_prefix(codes, start, end)
        if initials or mark == CLOSE or not (item or starts_number(codes, start, end)):
            return start, 0
    if mark == CLOSE:
        inside = is_letter(earlier) and goes_on(lexicon, codes, words, word)
        return start, AFTER_BRACKET * (closes_remark(symbols, start - 1) and not inside)
    if among(mark, STOPS):
        return start, rule_after(codes, start) * stop_before_word(lexicon, codes, words, word)
    if SIGN <= mark <= OTHER and not is_ending(codes, start, end):
        if ends_bold(symbols, start):
            return start, AFTER_BOLD
        scrap = 1 < end - start <= 3 and cost_of(entry) > SCRAP_COST
        return start, AFTER_SYMBOL * (ends_symbol(symbols, start) and not scrap)
    return start, 0


@helper
def _after(lexicon: Lexicon, symbols: Symbols, start: int, end: int, entry: int) -> tuple[int, int]:
    """The same between a word and something that is not a Hebrew word."""
    codes = symbols.codes
    if among(codes[end], FOREIGN):
        rule = BEFORE_NUMBER if codes[end] == DIGIT else BEFORE_LATIN
        alone = stands_alone(codes, start, end, entry) and not is_stray_letter(symbols, end)
        return end, rule * (alone and not is_footnote(lexicon, codes, start, end))
    if codes[end] >= SIGN:
        word = stands_alone(codes, start, end, entry)
        return end, BEFORE_SYMBOL * (word and starts_symbol(symbols, end))
    marks = end + among(codes[end], QUOTES)
    place = run_end(codes, marks, STOPS | 1 << CLOSE)
    if end - start < 2 or not among(codes[place], FOREIGN | 1 << OPEN):
        return place, 0
    if is_prefix(codes, start, end):
        return place, 0
    if codes[place] == OPEN:
        mirrored = codes[start - 1] == CLOSE and among(codes[start - 2], BLANKS)
        return place, BEFORE_BRACKET * (opens_remark(codes, place) and not mirrored)
    rule = AFTER_BRACKET if codes[place - 1] == CLOSE else rule_after(codes, place)
    return place, rule * stop_after_word(symbols, start, end, entry, place)
