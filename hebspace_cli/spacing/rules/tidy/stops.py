"""A space before a stop, or between a prefix and its number."""

from hebspace_cli.runtime.kernels import helper, inline, int64
from hebspace_cli.spacing.marks import (
    ALPHANUMERIC,
    DOTS,
    LETTERS,
    LINE_ENDS,
    QUOTES,
    STOPS,
    byte_at,
    is_capitalised,
    is_scrambled,
    run_end,
    run_start,
)
from hebspace_cli.spacing.rules.rule import rule
from hebspace_cli.spacing.rules.tidy.moves import (
    NEAR,
    Moves,
    gap,
    hebrew_from,
    move,
    opens_embedding,
)
from hebspace_cli.text.affixes import is_prefix
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.symbols import (
    BLANKS,
    CLOSE,
    COLON,
    COMMA,
    DIGIT,
    EDGE,
    ELLIPSIS,
    EXCLAMATION,
    HYPHEN,
    LATIN,
    NEWLINE,
    OPEN,
    OTHER,
    PERIOD,
    SEMICOLON,
    SIGN,
    SPACE,
    Symbols,
    among,
    is_letter,
)

SPACE_BEFORE_MARK = rule(
    "space-before-mark",
    "A space before `, . : ; ? !` goes after it",
    "שלום ,ואז באמת ?",
    "שלום, ואז באמת?",
    tidy=True,
)
SPACE_AFTER_PREFIX = rule(
    "space-after-prefix",
    "A prefix and its hyphen join the number or Latin word that follows",
    "נולד ב- 2020",
    "נולד ב-2020",
    tidy=True,
)
SPLIT_LIST_NUMBER = rule(
    "split-list-number",
    "A list number that an extractor moved to the end of its line joins its period",
    "המבטח חייב רק . 1.8\n.בתגמולי ביטוח",
    "המבטח חייב רק .1.8\n.בתגמולי ביטוח",
    tidy=True,
)

PERCENT, STAR, ANGLE, SQUARE, THREE = b"%*<[3"
CLOSERS = tuple(b"%*$>}")  # of an amount, emphasis, a tag or a placeholder
LONGEST_RUN = 6  # more dots are a leader
SEPARATORS = 1 << COLON | 1 << COMMA | 1 << SEMICOLON
WIDEST_LABEL, TALLEST_FORM = 40, 8


@helper
def space_before_mark(symbols: Symbols, mark: int, found: Moves, count: int) -> int:
    codes = symbols.codes
    width = gap(symbols, mark, int64(-1))
    last, end = mark - width - 1, run_end(codes, mark, STOPS)
    if width < 1 or not _takes_mark(symbols, last, mark):
        return count
    # After the number or address that starts a line, a mark may end that line in visual order.
    expected = codes[mark] == (PERIOD if codes[last] == DIGIT else COMMA)
    if not (
        hebrew_from(codes, mark, int64(-1)) or (expected and hebrew_from(codes, end, int64(1)))
    ):
        return count
    if _may_have_strayed(codes, last, mark, end) and is_scrambled(symbols, mark, True):
        numbers = codes[mark] == PERIOD and codes[mark + 2] == DIGIT and _ends_line(codes, mark + 2)
        if numbers and byte_at(symbols, mark + 1) == 0x20:
            return move(found, count, int64(SPLIT_LIST_NUMBER), mark, mark + 1, mark + 2, int64(0))
        return count
    numbers_item = among(codes[run_start(codes, mark, 1 << DIGIT | 1 << SPACE) - 1], LINE_ENDS)
    if codes[last] == DIGIT and not numbers_item and _leads_wrapped_word(symbols, mark):
        return count
    embedded = opens_embedding(symbols, mark - 1) or opens_embedding(symbols, mark)
    goes_on = symbols.positions[end] - symbols.positions[end - 1] == 1
    if embedded and goes_on and not among(codes[end], LETTERS | BLANKS):
        return count
    if among(codes[mark], DOTS) and end - mark > LONGEST_RUN:
        return count
    to = _next_word(symbols, last, mark, end)
    if to < 0 or (not to and _is_aligned(codes, mark)):
        return count
    return move(found, count, int64(SPACE_BEFORE_MARK), mark, last + 1, mark, to)


@helper
def _may_have_strayed(codes: Bytes, last: int, mark: int, end: int) -> bool:
    """Whether a mark is where an extractor that reorders the parts of a line would leave one."""
    if not is_letter(codes[last - (codes[last] == CLOSE)]) or end > mark + 1:
        return True
    head = run_end(codes, end, 1 << SPACE)
    if codes[mark] == COLON and _ends_line(codes, head):
        return False  # a heading's number, which leaves its colon in place
    if codes[mark] == PERIOD and is_letter(codes[head]) and is_letter(codes[last - 1]):
        if among(codes[head + 1], BLANKS | STOPS):
            return True  # a list's letter
        # A line that is in order keeps the space at which it was wrapped.
        for at in range(head, head + NEAR):
            if among(codes[at], LINE_ENDS):
                return codes[at - 1] != SPACE
    stop = run_end(codes, head, LETTERS)
    return DIGIT <= codes[stop + (codes[stop] == SPACE)] <= LATIN


@helper
def _leads_wrapped_word(symbols: Symbols, mark: int) -> bool:
    """Whether a stop leads a word in a wrapped line, as extractors put it after a number."""
    codes = symbols.codes
    bare = symbols.positions[mark + 1] - symbols.positions[mark] == 1
    leads = is_letter(codes[mark + 1 + (codes[mark + 1] == SPACE)])
    if bare and leads and among(codes[mark], 1 << PERIOD | 1 << SEMICOLON):
        for at in range(mark, mark + NEAR):
            if among(codes[at], LINE_ENDS):
                return codes[at] == NEWLINE and codes[at - 1] == SPACE
    return False


@inline
def _ends_line(codes: Bytes, number: int) -> bool:
    stop = run_end(codes, number, 1 << DIGIT | 1 << PERIOD)
    ends = among(codes[run_end(codes, stop, 1 << SPACE)], LINE_ENDS)
    return ends and codes[stop - 1] == DIGIT


@helper
def _takes_mark(symbols: Symbols, last: int, mark: int) -> bool:
    """Whether a stop can follow the symbol at `last` directly."""
    codes = symbols.codes
    code, byte = codes[last], byte_at(symbols, last)
    if among(code, QUOTES | 1 << OPEN | 1 << CLOSE) and opens_embedding(symbols, last):
        return False
    if code == SIGN:  # not a list's bullet, nor an operator
        amount = byte == PERCENT and codes[last - 1] == SPACE and codes[last - 2] == DIGIT
        arrow = codes[last - 1] == HYPHEN
        return amount or (byte in CLOSERS and not (arrow or among(codes[last - 1], BLANKS)))
    if code == OPEN:  # a mirrored closing bracket
        return among(codes[last - 1], ALPHANUMERIC | QUOTES) and codes[mark] != COLON
    if code == EXCLAMATION:
        return codes[mark] == EXCLAMATION
    if code == PERIOD:  # an abbreviation's
        return codes[mark] == COMMA and among(codes[last - 1], ALPHANUMERIC)
    if code == OTHER:
        return not among(codes[last - 1], LINE_ENDS)
    return among(code, ALPHANUMERIC | QUOTES | 1 << CLOSE)


@helper
def _next_word(symbols: Symbols, last: int, mark: int, end: int) -> int:
    """Where the space goes instead: 0 for nowhere, and -1 if the marks belong to what follows."""
    codes = symbols.codes
    code, after = codes[end - 1], codes[end]
    eyes = COLON <= code <= SEMICOLON
    if among(after, BLANKS):
        beyond = codes[end + 1] if after == SPACE else after
        ratio = among(code, 1 << COLON | 1 << PERIOD) and codes[last] == DIGIT and beyond == DIGIT
        nose = beyond == HYPHEN and codes[end + 2] == SPACE
        smiley = eyes and (codes[end + 3] if nose else beyond) == CLOSE
        return -1 if ratio or smiley or (code == PERIOD and beyond == PERIOD) else 0
    dots = codes[mark] == ELLIPSIS or (codes[mark + 1] == codes[mark] and codes[mark] <= COMMA)
    if dots and code != EXCLAMATION and among(after, ALPHANUMERIC | QUOTES | 1 << OPEN):
        return -1  # a leading ellipsis, or two commas as a quotation mark
    if is_letter(after):
        initials = is_letter(codes[last]) and among(codes[last - 1], BLANKS)
        initials &= among(codes[end + 1], BLANKS | STOPS)
        initials |= codes[last] == DIGIT and codes[end + 1] == PERIOD and is_letter(codes[end + 2])
        return -1 if initials and code == PERIOD else end
    if after == DIGIT:
        if eyes and byte_at(symbols, end) == THREE and among(codes[end + 1], BLANKS):
            return -1  # a smiley
        return -1 if _belongs_to_number(codes, last, mark, end) else end
    if after == LATIN:
        if code == PERIOD:  # .NET, .Net, .gitignore
            net = byte_at(symbols, end) == 0x4E and run_end(codes, end, 1 << LATIN) == end + 3
            return end if is_capitalised(symbols, end) and not net else -1
        if code == EXCLAMATION and byte_at(symbols, end) >= 0x61:  # ?page=2, !important
            return -1
        return -1 if eyes and codes[end + 1] != LATIN else end
    opens = among(codes[end + 1], ALPHANUMERIC)
    if among(after, QUOTES):
        return end if opens or (code == COLON and codes[end + 1] == SPACE) else -eyes
    if after == OPEN:
        image = code == EXCLAMATION and byte_at(symbols, end) == SQUARE
        padded = codes[end + 1] == SPACE and among(codes[end + 2], ALPHANUMERIC) and not eyes
        return end if (opens or padded) and not image else -1
    if after == CLOSE:
        return 0 if among(code, DOTS | 1 << EXCLAMATION) else -1
    if after == HYPHEN:
        return end if among(codes[end + 1], BLANKS) and not eyes else -1
    if after == OTHER:
        return -1 if codes[end + 1] == DIGIT else end
    closes = byte_at(symbols, end) == ANGLE or (byte_at(symbols, end) == STAR and not eyes)
    return 0 if closes and not is_letter(codes[end + 1]) else -1


@helper
def _belongs_to_number(codes: Bytes, last: int, mark: int, end: int) -> bool:
    """Whether a mark is part of a number, or follows it and was extracted in visual order."""
    stop = run_end(codes, end, 1 << DIGIT | 1 << PERIOD)
    inside = codes[last] == DIGIT and (codes[mark] != COMMA or stop - end == 3)
    item = codes[stop] == SPACE and codes[stop + 1] == PERIOD
    if inside or (codes[mark] == PERIOD and stop == end + 1 and not item):
        return True
    return codes[mark] != COLON and _ends_line(codes, end)


@helper
def _is_aligned(codes: Bytes, mark: int) -> bool:
    """Whether a mark is one of a column, as in a form whose labels are padded."""
    if not among(codes[mark], SEPARATORS):
        return False
    column = 0
    while column < WIDEST_LABEL and not among(codes[mark - column - 1], LINE_ENDS):
        column += 1
    rows, padded = 0, codes[mark - 2] == SPACE
    for step in (-1, 1):
        start = mark - column
        for _ in range(TALLEST_FORM * (column < WIDEST_LABEL)):
            edge = start - 1 if step < 0 else run_end(codes, start, ~LINE_ENDS)
            if codes[edge] == EDGE:
                break
            edge += step * (codes[edge + step] == NEWLINE)
            start = run_start(codes, edge, ~LINE_ENDS) if step < 0 else edge + 1
            at = start + column
            if at >= run_end(codes, start, ~LINE_ENDS) or codes[at] != codes[mark]:
                break
            if codes[mark] != COLON and codes[at + 1] != codes[mark + 1]:
                break
            rows, padded = rows + 1, padded or codes[at - 1] == codes[at - 2] == SPACE
    return padded and rows > 0


@helper
def space_after_prefix(symbols: Symbols, hyphen: int, found: Moves, count: int) -> int:
    codes = symbols.codes
    left, right = gap(symbols, hyphen, int64(-1)), gap(symbols, hyphen, int64(1))
    if left + right != 1 or min(left, right) < 0:  # a dash has a space on each side
        return count
    end, head = hyphen - left, hyphen + right + 1
    start = run_start(codes, end, LETTERS)
    alone = among(codes[start - 1], BLANKS | 1 << OPEN | 1 << HYPHEN | STOPS)
    if not (alone and DIGIT <= codes[head] <= LATIN and is_prefix(codes, start, end)):
        return count
    # Set apart from its hyphen, a longer prefix may be a word before a minus or an option.
    if left and end - start > 1 + (codes[head] == DIGIT):
        return count
    space = hyphen + right - left
    return move(found, count, int64(SPACE_AFTER_PREFIX), hyphen, space, space + 1, int64(0))
