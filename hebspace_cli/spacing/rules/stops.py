"""A space after a period, a comma and their kin."""

import numpy as np

from hebspace_cli.lexicon.morphology import key_cost
from hebspace_cli.lexicon.tables import FAMILY_NAME, UNKNOWN_COST, Lexicon, cost_of
from hebspace_cli.runtime.kernels import helper, inline, int64
from hebspace_cli.spacing.marks import (
    DOTS,
    LINE_ENDS,
    NEVER_LAST,
    QUOTES,
    STOPS,
    is_capitalised,
    run_end,
)
from hebspace_cli.spacing.rules.numbers import TWO_LETTER_COST, WORD_COST, is_ending, is_index
from hebspace_cli.spacing.rules.rule import rule
from hebspace_cli.text.affixes import PREFIX_SET, is_prefix
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import Key, extend, extend_by, key_of, keys_of, listed
from hebspace_cli.text.symbols import (
    BLANKS,
    CLOSE,
    COLON,
    COMMA,
    DIGIT,
    ELLIPSIS,
    EXCLAMATION,
    GERESH,
    HYPHEN,
    LAST_LETTER,
    LATIN,
    OPEN,
    PERIOD,
    QUOTE,
    SEMICOLON,
    SIGN,
    SPACE,
    SYMBOLS,
    Symbols,
    among,
    is_letter,
    symbol_set,
)
from hebspace_cli.text.words import Words

AFTER_PERIOD = rule(
    "after-period",
    "After a period that ends a sentence or a list number",
    "האורחים הגיעו.הלילה נשארים",
    "האורחים הגיעו. הלילה נשארים",
)
AFTER_ELLIPSIS = rule(
    "after-ellipsis",
    "After an ellipsis that follows a word",
    "חיכינו שעה...אף אחד לא בא",
    "חיכינו שעה... אף אחד לא בא",
)
AFTER_COMMA = rule("after-comma", "After a comma", "קנינו לחם,חלב וגבינה", "קנינו לחם, חלב וגבינה")
AFTER_COLON = rule(
    "after-colon", "After a colon or a semicolon", "הערה:המחיר סופי", "הערה: המחיר סופי"
)
AFTER_EXCLAMATION = rule(
    "after-exclamation",
    "After an exclamation mark or a question mark",
    "מי זה?אני לא יודע",
    "מי זה? אני לא יודע",
)
RULE_AFTER = np.zeros(SYMBOLS, np.int64)
RULE_AFTER[[PERIOD, ELLIPSIS, COMMA]] = AFTER_PERIOD, AFTER_ELLIPSIS, AFTER_COMMA
RULE_AFTER[[COLON, SEMICOLON, EXCLAMATION]] = AFTER_COLON, AFTER_COLON, AFTER_EXCLAMATION

# Latin letters spelled out, as in dotted company names.
LETTER_NAMES = keys_of(
    "איי בי סי די אי אף ג'י אייץ ג'יי קיי אל אם אמ אן אנ או פי קיו "
    "אר אס טי יו וי אקס וואי זד זי אסים"
)
# Inclusive writing gives the other gender's ending after a dot.
GENDER_ENDINGS = keys_of("ות ים ית יות יים נה")
FEMININE_PRONOUNS, MASCULINE_PRONOUNS = keys_of("כן הן תן"), keys_of("כם הם תם")
LIST_LETTERS, FOREIGN_SOUNDS = symbol_set("אבגדהו"), symbol_set("גזצ")
PREPOSITIONS = symbol_set("בלו")
LEAD_IN = BLANKS | 1 << OPEN | 1 << COLON | 1 << HYPHEN
SHORT_QUOTATION = 12
COMMON_COST, SCRAP_COST = 13.0, 12.0
NEVER_END_A_SENTENCE = keys_of("על של את אל בין מאשר כי כמו לפי בשם")


@inline
def rule_after(codes: Bytes, place: int) -> int:
    """The rule for the stop that stands before `place`."""
    dots = codes[place - 1] == PERIOD and codes[place - 2] == PERIOD
    return int64(RULE_AFTER[ELLIPSIS if dots else int64(codes[place - 1])])


@helper
def stop_before_word(lexicon: Lexicon, codes: Bytes, words: Words, word: int) -> bool:
    """Whether a space belongs between a stop and the Hebrew word that follows it."""
    start = int64(words.starts[word])
    mark, run = codes[start - 1], start - 1
    while codes[run - 1] == mark or (among(mark, DOTS) and among(codes[run - 1], DOTS)):
        run -= 1
    several = mark == ELLIPSIS or run < start - 1
    # An ellipsis may lead into its word, and two commas are an opening quote.
    leads = among(codes[run - 1 - among(codes[run - 1], QUOTES)], LEAD_IN)
    if leads and several and mark != EXCLAMATION:
        return False
    follows_word = word > 0 and words.ends[word - 1] + (codes[run - 1] == GERESH) == run
    if EXCLAMATION <= mark <= COLON and codes[run - 1 - (codes[run - 1] == SPACE)] == COMMA:
        return False
    if mark == COMMA and codes[run - 2] == SPACE and among(codes[run - 1], PREFIX_SET):
        return False  # a low quotation mark after its prefix: ה,שיעור”
    lone = words.ends[word] == start + 1
    if follows_word and lone and EXCLAMATION <= mark <= COLON and not several:
        acronym = extend(extend(words.keys[word - 1], int64(QUOTE)), int64(codes[start]))
        return key_cost(lexicon, acronym) >= WORD_COST  # else misread gershayim: התשע?ב
    if follows_word and COLON <= mark <= SEMICOLON:
        short = words.ends[word] - words.starts[word - 1] <= 5 and mark == SEMICOLON  # אמ;לק
        return not (short or goes_on(lexicon, codes, words, word))
    if mark == EXCLAMATION and _lost_letter(lexicon, codes, words, word, follows_word):
        return False
    if follows_word and mark == EXCLAMATION and not several:
        # OCR gives these marks for letters that it cannot read.
        scrap = words.ends[word] - start <= 3 and cost_of(words.entries[word]) > SCRAP_COST
        scrap |= words.starts[word - 1] == run - 1
        scrap |= min(cost_of(words.entries[word - 1]), cost_of(words.entries[word])) > WORD_COST
        return not (scrap or among(codes[run - 1], NEVER_LAST))
    apart = codes[run - 1] == SPACE and word > 0 and words.ends[word - 1] == run - 1
    if mark == EXCLAMATION and apart and not several and _opens_quotation(codes, words, word):
        return False
    if mark == PERIOD and word > 0 and words.ends[word - 1] + (codes[run - 1] == SPACE) == run:
        # OCR gives a period for a letter too, which leaves two scraps.
        size = words.ends[word - 1] - words.starts[word - 1]
        scrap = size <= 2 or cost_of(words.entries[word - 1]) >= UNKNOWN_COST
        if scrap and not several and cost_of(words.entries[word]) >= WORD_COST:
            return False
    if mark == PERIOD and apart:
        return not (
            listed(words.keys[word - 1], LETTER_NAMES) and listed(words.keys[word], LETTER_NAMES)
        )
    if not (follows_word and among(mark, DOTS)):
        return True
    if several:
        initial = run - words.starts[word - 1] == 1 and start - run == 2
        return not initial and not goes_on(lexicon, codes, words, word)
    return not _is_dotted_word(codes, words, word)


@helper
def _opens_quotation(codes: Bytes, words: Words, word: int) -> bool:
    """Whether a question mark that leans on a word stands for a quotation mark or a bracket."""
    if listed(words.keys[word - 1], NEVER_END_A_SENTENCE):
        return True
    start = int64(words.starts[word])
    for at in range(start, start + SHORT_QUOTATION):
        if among(codes[at], LINE_ENDS | STOPS | 1 << OPEN | 1 << CLOSE):
            closes = codes[at] == EXCLAMATION or codes[at] == CLOSE
            return closes and is_letter(codes[at - 1]) and among(codes[at + 1], BLANKS)
    return False


@helper
def _lost_letter(lexicon: Lexicon, codes: Bytes, words: Words, word: int, glued: bool) -> bool:
    """Whether a rare word is far likelier with some letter in place of the mark before it."""
    start, end = int64(words.starts[word]), int64(words.ends[word])
    cost = cost_of(words.entries[word])
    for letter in range(1, 1 + LAST_LETTER * (cost > SCRAP_COST)):
        head = extend(words.keys[word - 1] * Key(glued), letter)
        if key_cost(lexicon, extend_by(head, codes, start, end)) < min(cost - 2, WORD_COST):
            return True
    return False


@helper
def goes_on(lexicon: Lexicon, codes: Bytes, words: Words, word: int) -> bool:
    """Whether letters finish the word before them, across a pause or a bracket: אנר...גיות"""
    start, end = int64(words.starts[word]), int64(words.ends[word])
    whole = key_cost(lexicon, extend_by(words.keys[word - 1], codes, start, end))
    rarer = max(cost_of(words.entries[word - 1]), cost_of(words.entries[word]))
    return whole < min(rarer, WORD_COST) or is_ending(codes, start, end)


@helper
def stop_after_word(symbols: Symbols, start: int, end: int, entry: int, place: int) -> bool:
    """Whether a space belongs between the marks after a word and a number or a Latin word."""
    codes = symbols.codes
    mark = codes[place - 1]
    if codes[place] == DIGIT:
        if codes[place - 1] == codes[place - 5] == PERIOD and place - end > 5:
            return False  # a leader in a table of contents
        short = end - start == 2 or codes[end - 2] == QUOTE or among(codes[place + 1], BLANKS)
        if mark == EXCLAMATION and place == end + 1 and short:
            return False  # a misread geresh or hyphen: התשע"ה?2014
        return codes[start - 1] != OPEN and not is_index(end - start, entry)  # (יב)3, כא:5
    if mark == PERIOD and not among(codes[place - 2], STOPS | 1 << CLOSE):
        return is_capitalised(symbols, place)  # else a file's extension
    if mark == SEMICOLON and codes[run_end(codes, place, 1 << LATIN)] == SIGN:
        return False  # a mirrored entity: ;quot&
    return codes[place + 1] == LATIN or not COLON <= mark <= SEMICOLON  # else a smiley


@helper
def _is_dotted_word(codes: Bytes, words: Words, word: int) -> bool:
    """Whether the dot before a word is inside initials, an abbreviation or an inclusive form."""
    start, end = int64(words.starts[word - 1]), int64(words.ends[word - 1])
    key, entry = words.keys[word], words.entries[word]
    if end - start == 1:
        before = codes[start - 1]
        opens = among(before, LINE_ENDS) or (before == SPACE and among(codes[start - 2], STOPS))
        opens |= before == PERIOD and codes[start - 2] == DIGIT
        numbers = opens and among(codes[start], LIST_LETTERS)
        ordinal = codes[end] == GERESH and not among(codes[start], FOREIGN_SOUNDS)
        plain = cost_of(entry) < COMMON_COST and not entry & FAMILY_NAME
        # After an abbreviation's last period, a name may go on, but not a word with a prefix.
        closed = (
            before == PERIOD and is_letter(codes[start - 2]) and not is_letter(codes[start - 3])
        )
        closed &= among(codes[end + 1], PREPOSITIONS) and cost_of(entry) < TWO_LETTER_COST
        return not (
            (numbers or ordinal or closed) and plain and words.ends[word] - words.starts[word] > 2
        )
    # An initial under a prefix; a common two-letter word ends a sentence instead.
    initial = is_index(end - start, words.entries[word - 1]) and is_prefix(codes, start, end - 1)
    if initial or listed(key, GENDER_ENDINGS):
        return True
    if listed(key, FEMININE_PRONOUNS) and listed(key_of(codes, end - 2, end), MASCULINE_PRONOUNS):
        return True
    if listed(key, LETTER_NAMES):
        for bare in range(start, min(start + 3, end)):
            prefixed = bare == start or is_prefix(codes, start, bare)
            if prefixed and end - bare < 6 and listed(key_of(codes, bare, end), LETTER_NAMES):
                return True
    return False
