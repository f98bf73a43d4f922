"""Spaces inside brackets and quotation marks, which must pair up within their line."""

from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.runtime.kernels import helper, int64
from hebspace_cli.spacing.marks import (
    ALPHANUMERIC,
    LETTERS,
    LINE_ENDS,
    QUOTES,
    STOPS,
    is_scrambled,
    run_end,
    run_start,
)
from hebspace_cli.spacing.rules.brackets import LONGEST_INSERT
from hebspace_cli.spacing.rules.rule import rule
from hebspace_cli.spacing.rules.tidy.moves import Moves, gap, hebrew_from, move, opens_embedding
from hebspace_cli.spacing.rules.tidy.words import is_split_word
from hebspace_cli.text.affixes import is_prefix
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.symbols import (
    BLANKS,
    CLOSE,
    COLON,
    HYPHEN,
    OPEN,
    OTHER,
    QUOTE,
    SEMICOLON,
    SIGN,
    SPACE,
    Symbols,
    among,
    is_letter,
)

SPACE_IN_BRACKETS = rule(
    "space-in-brackets",
    "No space just inside a pair of brackets",
    "הגענו ( סוף סוף )",
    "הגענו (סוף סוף)",
    tidy=True,
)
SPACE_IN_QUOTES = rule(
    "space-in-quotes",
    "No space just inside a pair of quotation marks",
    'אמר " שלום " ויצא',
    'אמר "שלום" ויצא',
    tidy=True,
)

EYES = 1 << COLON | 1 << SEMICOLON
FIRST_INSIDE = ALPHANUMERIC | QUOTES | 1 << OTHER | 1 << SIGN
LAST_INSIDE = FIRST_INSIDE | STOPS & ~EYES
LONGEST_REMARK = 400
NO_QUOTE, OPENS, CLOSES, EITHER = range(4)


@helper
def space_in_brackets(symbols: Symbols, bracket: int, found: Moves, count: int) -> int:
    codes = symbols.codes
    step = 1 if codes[bracket] == OPEN else -1
    width = gap(symbols, bracket, step)
    inner = bracket + step * (width + 1)
    if width < 1 or not among(codes[inner], FIRST_INSIDE if step > 0 else LAST_INSIDE):
        return count
    partner = _partner(codes, bracket, step)
    first = min(bracket, partner)
    if not partner or opens_embedding(symbols, first) or _follows_mirrored(codes, first):
        return count
    if not (hebrew_from(codes, bracket, step) or hebrew_from(codes, bracket, -step)):
        return count
    if not is_letter(codes[inner]) and is_scrambled(symbols, bracket, True):
        return count
    # Extractors mirror brackets, and move one that ends a line to its start.
    leans = among(codes[partner + step], ALPHANUMERIC) and codes[partner - step] == SPACE
    starts_line = among(codes[run_start(codes, first, STOPS | 1 << SPACE) - 1], LINE_ENDS)
    index = abs(partner - bracket) <= LONGEST_INSERT + 3
    if (leans and step > 0 and not index) or (starts_line and codes[partner - step] != SPACE):
        return count
    if step > 0 and among(codes[bracket - 1], QUOTES) and is_letter(codes[bracket - 2]):
        return count  # mirrored: it closes a quotation's remark
    to = 0
    prefixed = step > 0 and is_prefix(codes, run_start(codes, bracket, LETTERS), bracket)
    if among(codes[bracket - step], ALPHANUMERIC) and not (prefixed or index):
        # A bracket that leans outwards may be mirrored, unless its partner stands as it should.
        spaced = codes[partner + step] == SPACE
        outside = is_letter(codes[partner + step * (1 + spaced)]) and (spaced or step > 0)
        if not (outside and is_letter(codes[partner - step])):
            return count
        to = bracket + (step < 0)
    start = min(bracket, inner) + 1
    return move(found, count, int64(SPACE_IN_BRACKETS), bracket, start, start + width, to)


@helper
def _partner(codes: Bytes, bracket: int, step: int) -> int:
    """The other bracket of a pair, or 0. A smiley has none."""
    depth = 0
    for at in range(bracket, bracket + step * LONGEST_REMARK, step):
        if among(codes[at], LINE_ENDS):
            break
        if OPEN <= codes[at] <= CLOSE:
            smiley = among(codes[at - 1 - (codes[at - 1] == HYPHEN)], EYES)
            if smiley and (codes[at] == CLOSE or codes[at + 1] == SPACE):
                break
            if codes[at] == OPEN and among(codes[at + 1], EYES):
                break
            depth += 1 if codes[at] == codes[bracket] else -1
            if depth == 0:
                return at
    return 0


@helper
def _follows_mirrored(codes: Bytes, opening: int) -> bool:
    """Whether an opening bracket really closes one that was extracted the wrong way round."""
    for at in range(opening - 1, opening - LONGEST_REMARK, -1):
        if among(codes[at], LINE_ENDS | 1 << OPEN):
            break
        if codes[at] == CLOSE:
            return among(codes[at - 1], BLANKS) and not _partner(codes, at, int64(-1))
    return False


@helper
def space_in_quotes(
    lexicon: Lexicon, symbols: Symbols, start: int, end: int, found: Moves, count: int
) -> int:
    """Tidy a whole line's quotations, where its marks open and close by turns."""
    codes = symbols.codes
    sure, opening = count, 0  # the moves past `sure` rest on a guess of which mark opens
    for at in range(start, end):
        if codes[at] != QUOTE:
            continue
        role = _role(codes, at, opening > 0)
        if role == NO_QUOTE or is_split_word(lexicon, symbols, at):
            continue
        if role == (OPENS if opening else CLOSES):
            count, opening = sure, 0
        if not opening:
            sure, opening = (count if role == OPENS else sure), at * (role != CLOSES)
            continue
        first, last = run_end(codes, opening + 1, 1 << SPACE), run_start(codes, at, 1 << SPACE)
        hebrew = hebrew_from(codes, opening, int64(1)) or hebrew_from(codes, opening, int64(-1))
        worded = is_letter(codes[first]) and is_letter(codes[last - 1])
        ordered = not opens_embedding(symbols, opening) and (
            worded or not is_scrambled(symbols, at, True)
        )
        if first < last and hebrew and ordered:
            name, nowhere = int64(SPACE_IN_QUOTES), int64(0)
            if gap(symbols, opening, int64(1)) > 0 and not among(codes[first], STOPS | 1 << OPEN):
                to = opening * (codes[opening - 1] == COLON)
                count = move(found, count, name, opening, opening + 1, first, to)
            if gap(symbols, at, int64(-1)) > 0 and not among(codes[last - 1], EYES):
                count = move(found, count, name, opening, last, at, nowhere)
        sure, opening = (count if role == CLOSES else sure), 0
    return sure if opening else count


@helper
def _role(codes: Bytes, quote: int, quoting: bool) -> int:
    """What the neighbours of a quotation mark say that it does."""
    left, right = codes[quote - 1], codes[quote + 1]
    if is_letter(left) and among(right, ALPHANUMERIC):
        start, end = run_start(codes, quote, LETTERS), run_end(codes, quote + 1, ALPHANUMERIC)
        prefixed = is_prefix(codes, start, quote) and not quoting
        prefixed &= end - quote > 3 or codes[end] == QUOTE
        return OPENS if prefixed else NO_QUOTE
    if among(right, ALPHANUMERIC | 1 << OPEN) or among(left, LINE_ENDS | 1 << OPEN | 1 << COLON):
        return OPENS
    return EITHER if left == SPACE and not among(right, LINE_ENDS | 1 << CLOSE) else CLOSES
