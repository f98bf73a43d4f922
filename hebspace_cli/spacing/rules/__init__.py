"""Spaces missing beside punctuation, digits and Latin letters. A miss beats a wrong edit."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from hebspace_cli.lexicon.lattice import LONGEST_PIECE
from hebspace_cli.lexicon.morphology import key_cost
from hebspace_cli.lexicon.tables import Lexicon, cost_of
from hebspace_cli.runtime.kernels import helper, inline, int64, kernel
from hebspace_cli.spacing.guards import is_capitalised
from hebspace_cli.text.affixes import is_prefix, is_suffix
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import key_of, keys_of, listed
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.symbols import (
    BLANKS,
    CLOSE,
    COLON,
    COMMA,
    DIGIT,
    EDGE,
    ELLIPSIS,
    EXCLAMATION,
    GERESH,
    HYPHEN,
    LATIN,
    NEWLINE,
    OPEN,
    PERIOD,
    QUOTE,
    SEMICOLON,
    SPACE,
    Symbols,
    among,
    is_letter,
)
from hebspace_cli.text.words import Indexes, Words

DOTS = 1 << PERIOD | 1 << ELLIPSIS
STOPS = DOTS | 1 << COMMA | 1 << EXCLAMATION | 1 << COLON | 1 << SEMICOLON
# Latin letters spelled out, as in dotted company names.
LETTER_NAMES = keys_of(
    "איי בי סי די אי אף ג'י אייץ ג'יי קיי אל אם אן או פי קיו אר אס טי יו וי אקס וואי זד זי"
)
# Inclusive writing gives the other gender's ending after a dot.
GENDER_ENDINGS = keys_of("ות ים ית יות יים נה")
FEMININE_PRONOUNS, MASCULINE_PRONOUNS = keys_of("כן הן תן"), keys_of("כם הם תם")
PRONOUNS = keys_of("כן הם הן")  # endings that are also common words

# The highest cost, in nats, at which letters beside a digit or a Latin letter count as a word.
WORD_COST, TWO_LETTER_COST, PREFIX_LIKE_COST = 17.0, 10.5, 5.0
LONGEST_QUOTATION = 200
LONGEST_INSERT = 3  # brackets around so little belong to their word: חדר(י), הגדרה[1]


class RuleEdits(NamedTuple):
    places: Indexes  # ascending symbols that need a space before them
    words: Indexes  # the Hebrew word beside each
    rules: Bytes  # indexes into `Rules.NAMES`

    @classmethod
    def none(cls) -> "RuleEdits":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.uint8))


@dataclass(frozen=True)
class Rules:
    NAMES: ClassVar[tuple[str | None, ...]] = (None, "punctuation")
    on: bool

    @classmethod
    def of(cls, on: bool, skipped: Collection[str], tidy: bool) -> "Rules":
        return cls(on)

    def find(self, lexicon: Lexicon, parsed: Parsed) -> RuleEdits:
        """What every rule finds, skipped ones too: the model takes it as evidence."""
        places, beside = np.empty((2, 3 * len(parsed.words.starts)), np.int32)
        count = _find(lexicon, parsed.symbols, parsed.words, places, beside)
        return RuleEdits(places[:count], beside[:count], np.ones(count, np.uint8))

    def chosen(self, found: RuleEdits) -> RuleEdits:
        return found if self.on else RuleEdits.none()


@kernel
def _find(
    lexicon: Lexicon, symbols: Symbols, words: Words, places: Indexes, beside: Indexes
) -> int:
    codes = symbols.codes
    count = 0
    for word in range(len(words.starts)):
        open_before = not among(codes[words.starts[word] - 1], BLANKS)
        open_after = not among(codes[words.ends[word]], BLANKS)
        if open_before or open_after or not words.entries[word]:
            for place in (
                _before(codes, words, word) if open_before else 0,
                _within(lexicon, codes, words, word) if not words.entries[word] else 0,
                _after(symbols, words, word) if open_after else 0,
            ):
                if place and (count == 0 or places[count - 1] < place):
                    places[count], beside[count] = place, word
                    count += 1
    return count


@helper
def _within(lexicon: Lexicon, codes: Bytes, words: Words, word: int) -> int:
    """Where a quotation mark between two whole words passed for gershayim, or 0."""
    start, end = int64(words.starts[word]), int64(words.ends[word])
    for mark in range(start + 3, min(end - 3, start + LONGEST_PIECE)):
        if codes[mark] != QUOTE or end - mark > LONGEST_PIECE:
            continue
        left, right = key_of(codes, start, mark), key_of(codes, mark + 1, end)
        if max(key_cost(lexicon, left), key_cost(lexicon, right)) > WORD_COST:
            return 0
        # The space goes outside the quotation, whose other mark tells which side that is.
        for step in (-1, 1):
            for at in range(mark + step, mark + step * LONGEST_QUOTATION, step):
                if codes[at] in (EDGE, NEWLINE):
                    break
                if codes[at] == QUOTE and not is_letter(codes[at + step]):
                    if is_letter(codes[at - step]):
                        return mark + (step < 0)
                    break
    return 0


@helper
def _before(codes: Bytes, words: Words, word: int) -> int:
    """Where a space is missing on the way into a word, or 0."""
    start, end = int64(words.starts[word]), int64(words.ends[word])
    mark, earlier = codes[start - 1], codes[start - 2]
    if mark in (DIGIT, LATIN):
        return (
            start if _stands_alone(codes, words, word) and not _is_ending(codes, start, end) else 0
        )
    if mark == QUOTE:
        return start - 1 if earlier == COLON else 0
    if mark == OPEN:
        opens = among(earlier, STOPS | 1 << DIGIT | 1 << CLOSE) and _opens_aside(codes, start - 1)
        return start - 1 if opens else 0
    if end - start == 1:
        # A lone letter is a number or an initial, unless a hyphen makes it a prefix: ,ב-2020
        if not (_starts_number(codes, start, end) and among(mark, STOPS)):
            return 0
        if is_letter(earlier) and not is_letter(codes[start - 3]):
            return 0
    if mark == CLOSE:
        return start if _closes_aside(codes, start - 1) else 0
    if not among(mark, STOPS):
        return 0
    run = start - 1
    while codes[run - 1] == mark or (among(mark, DOTS) and among(codes[run - 1], DOTS)):
        run -= 1
    if among(codes[run - 1], BLANKS) and (mark == ELLIPSIS or run < start - 1):
        # An ellipsis may lead into its word, and two commas are an opening quote.
        return start if mark == EXCLAMATION else 0
    if mark == PERIOD and word and words.ends[word - 1] + (earlier == GERESH) == start - 1:
        return 0 if _is_dotted_word(codes, words, word) else start
    return start


@helper
def _after(symbols: Symbols, words: Words, word: int) -> int:
    """Where a space is missing between a word and something that is not a Hebrew word, or 0."""
    codes = symbols.codes
    start, end = int64(words.starts[word]), int64(words.ends[word])
    if end - start < 2:
        return 0
    if codes[end] in (DIGIT, LATIN):
        return end if _stands_alone(codes, words, word) else 0
    at = end + (codes[end] == GERESH or codes[end] == QUOTE)
    if codes[at] == OPEN:
        return at if _opens_aside(codes, at) and not is_prefix(codes, start, end) else 0
    marks = at
    while among(codes[at], STOPS | 1 << CLOSE):
        at += 1
    if at == marks or is_prefix(codes, start, end):
        return 0
    if codes[at] == LATIN and codes[at - 1] == PERIOD and at == marks + 1:
        return at if is_capitalised(symbols, at) else 0  # else a file's extension
    if codes[at] == LATIN and codes[at - 1] in (COLON, SEMICOLON):
        return at if codes[at + 1] == LATIN else 0  # else a smiley
    if codes[at] == DIGIT and (codes[start - 1] == OPEN or _is_numeral(words, word)):
        return 0  # a citation: (יב)3, כא:5
    return (
        at if codes[at] in (DIGIT, LATIN) or (codes[at] == OPEN and _opens_aside(codes, at)) else 0
    )


@inline
def _is_numeral(words: Words, word: int) -> bool:
    """Whether a word is too short and too rare to be more than an index or an initial."""
    short = words.ends[word] - words.starts[word] <= 2
    return short and cost_of(words.entries[word]) > TWO_LETTER_COST


@helper
def _stands_alone(codes: Bytes, words: Words, word: int) -> bool:
    """Whether letters that touch a number or a Latin word are a word, not its prefix or index."""
    start, end = int64(words.starts[word]), int64(words.ends[word])
    limit = PREFIX_LIKE_COST if is_prefix(codes, start, end) else WORD_COST
    return end - start > 1 and cost_of(words.entries[word]) < limit and not _is_numeral(words, word)


@inline
def _is_ending(codes: Bytes, start: int, end: int) -> bool:
    return is_suffix(codes, start, end) and not listed(key_of(codes, start, end), PRONOUNS)


@inline
def _starts_number(codes: Bytes, start: int, end: int) -> bool:
    return is_prefix(codes, start, end) and codes[end + (codes[end] == HYPHEN)] in (DIGIT, LATIN)


@helper
def _is_dotted_word(codes: Bytes, words: Words, word: int) -> bool:
    """Whether the dot before a word is inside initials, an abbreviation or an inclusive form."""
    start, end = int64(words.starts[word - 1]), int64(words.ends[word - 1])
    key = words.keys[word]
    # An initial, perhaps under a prefix; a common two-letter word ends a sentence instead.
    prefixed_initial = is_prefix(codes, start, end - 1) and _is_numeral(words, word - 1)
    if end - start == 1 or prefixed_initial or listed(key, GENDER_ENDINGS):
        return True
    if listed(key, FEMININE_PRONOUNS) and listed(key_of(codes, end - 2, end), MASCULINE_PRONOUNS):
        return True
    if listed(key, LETTER_NAMES):
        for bare in range(start, min(start + 3, end)):
            prefixed = bare == start or is_prefix(codes, start, bare)
            if prefixed and end - bare < 6 and listed(key_of(codes, bare, end), LETTER_NAMES):
                return True
    return False


@helper
def _opens_aside(codes: Bytes, bracket: int) -> bool:
    """Whether a bracket opens a remark, rather than an optional ending or a footnote."""
    if not (is_letter(codes[bracket + 1]) or codes[bracket + 1] in (DIGIT, LATIN, QUOTE)):
        return False
    for at in range(bracket + 1, bracket + LONGEST_INSERT + 2):
        if codes[at] in (CLOSE, EDGE, NEWLINE):
            return False
        if codes[at] == SPACE:
            break
    return True


@helper
def _closes_aside(codes: Bytes, bracket: int) -> bool:
    """Whether a bracket ends a remark, rather than optional letters or a mirrored opening."""
    at = bracket - 1
    while at >= bracket - LONGEST_INSERT and is_letter(codes[at]):
        at -= 1
    if codes[at] == OPEN:
        return (
            at == bracket - 2
            and not is_letter(codes[at - 1])
            and not is_prefix(codes, at + 1, bracket)
        )
    return not among(codes[bracket - 1], BLANKS)
