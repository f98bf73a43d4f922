"""The outer side of brackets and quotation marks."""

from hebspace_cli.lexicon.lattice import LONGEST_PIECE
from hebspace_cli.lexicon.morphology import key_cost
from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.runtime.kernels import helper, int64
from hebspace_cli.spacing.marks import ALPHANUMERIC, LETTERS, LINE_ENDS, STOPS, byte_at, run_start
from hebspace_cli.spacing.rules.numbers import WORD_COST
from hebspace_cli.spacing.rules.rule import rule
from hebspace_cli.text.affixes import COMBINING_KEYS, PREFIX_SET, is_prefix, is_suffix
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import key_of, listed
from hebspace_cli.text.symbols import (
    BLANKS,
    CLOSE,
    FINALS,
    HYPHEN,
    LATIN,
    OPEN,
    QUOTE,
    SPACE,
    Symbols,
    among,
    is_letter,
)

BEFORE_BRACKET = rule(
    "before-bracket",
    "Before a bracket that opens a remark",
    "המנהלת(מהסניף הצפוני)",
    "המנהלת (מהסניף הצפוני)",
)
AFTER_BRACKET = rule(
    "after-bracket",
    "After a bracket that closes a remark",
    "הפגישה (שנדחתה)תתקיים",
    "הפגישה (שנדחתה) תתקיים",
)
QUOTATION = rule(
    "quotation",
    "Outside a quotation mark that stands between two words",
    'הסרט "מסע הביתה"יוקרן',
    'הסרט "מסע הביתה" יוקרן',
)

END_SQUARE = ord("]")
LONGEST_QUOTATION = 200
LONGEST_INSERT = 3  # brackets around so little belong to their word: חדר(י), הגדרה[1]


@helper
def opens_remark(codes: Bytes, bracket: int) -> bool:
    """Whether a bracket opens a remark, rather than an optional ending or a footnote."""
    if not among(codes[bracket + 1], ALPHANUMERIC & ~FINALS | 1 << QUOTE):
        return False
    for at in range(bracket + 1, bracket + LONGEST_INSERT + 2):
        if among(codes[at], LINE_ENDS | 1 << CLOSE):
            return False
        if codes[at] == SPACE:
            break
    return True


@helper
def closes_remark(symbols: Symbols, bracket: int) -> bool:
    """Whether a bracket ends a remark, rather than optional letters or a mirrored opening."""
    codes, at = symbols.codes, bracket - 1
    if codes[at] == LATIN and codes[at - 1] == OPEN and not among(codes[at - 2], BLANKS):
        return False  # a messenger's emoticon: <(F)
    if _is_mirrored(codes, bracket):
        return False
    first = run_start(codes, bracket, LETTERS)
    if codes[first - 1] == OPEN and listed(key_of(codes, first, bracket), COMBINING_KEYS):
        return False  # (ביו)כימיה
    while at >= bracket - LONGEST_INSERT and is_letter(codes[at]):
        at -= 1
    if codes[at] == OPEN:
        lone = at == bracket - 2 and not is_letter(codes[at - 1])
        return lone and not is_prefix(codes, at + 1, bracket)
    if codes[at] == SPACE and at == bracket - 2:
        # A gloss may end in a prefix, and an editor's restoration within a word: (אחר ה)דעת
        return not (is_prefix(codes, at + 1, bracket) or byte_at(symbols, bracket) == END_SQUARE)
    inner = bracket - 1 - among(codes[bracket - 1], STOPS | 1 << QUOTE)
    return not among(codes[inner], BLANKS | 1 << OPEN | 1 << HYPHEN)


@helper
def _is_mirrored(codes: Bytes, bracket: int) -> bool:
    """Whether the line's next bracket is an opening one that leans back, as closing ones do."""
    for at in range(bracket + 1, bracket + LONGEST_QUOTATION):
        if among(codes[at], LINE_ENDS | 1 << OPEN | 1 << CLOSE):
            leans = not among(codes[at - 1], BLANKS) and among(codes[at + 1], BLANKS | STOPS)
            return codes[at] == OPEN and leans
    return False


@helper
def quotation(lexicon: Lexicon, codes: Bytes, start: int, end: int) -> int:
    """Where a quotation mark between two whole words passed for gershayim, or 0."""
    for mark in range(start + 3, min(end - 3, start + LONGEST_PIECE)):
        if codes[mark] != QUOTE or end - mark > LONGEST_PIECE:
            continue
        left, right = key_of(codes, start, mark), key_of(codes, mark + 1, end)
        if max(key_cost(lexicon, left), key_cost(lexicon, right)) > WORD_COST:
            return 0
        if key_cost(lexicon, key_of(codes, start, mark + 2)) < WORD_COST:
            return 0  # an acronym with a word glued to it, which is the model's to find
        if is_suffix(codes, mark + 1 + (end - mark < 6), end) or is_suffix(codes, mark + 1, end):
            return 0
        shorter = key_cost(lexicon, key_of(codes, start, mark - 1))
        prefixed = among(codes[mark - 1], PREFIX_SET) and shorter < key_cost(lexicon, left) + 1
        # The space goes outside the quotation, whose other mark tells which side that is.
        closes, opens = _has_partner(codes, mark, int64(-1)), _has_partner(codes, mark, int64(1))
        if closes != opens:
            # In אתה"חברות" the last letter may be the quotation's prefix.
            return mark + 1 if closes else mark * (not prefixed)
    return 0


@helper
def _has_partner(codes: Bytes, mark: int, step: int) -> bool:
    """Whether the next quotation mark on one side, gershayim apart, faces this one."""
    for at in range(mark + step, mark + step * LONGEST_QUOTATION, step):
        if among(codes[at], LINE_ENDS):
            break
        if codes[at] == QUOTE and not is_letter(codes[at + step]):
            return is_letter(codes[at - step])
    return False
