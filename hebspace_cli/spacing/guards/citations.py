"""Letters that count: the sections of statutes, and chapter and verse."""

import numpy as np

from hebspace_cli.runtime.kernels import helper, int64
from hebspace_cli.spacing.guards.guard import DIGITS, TOKEN, Guard
from hebspace_cli.spacing.marks import LETTERS, QUOTES, run_end, run_start
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import key_of, keys_of, listed
from hebspace_cli.text.symbols import (
    COLON,
    COMMA,
    DIGIT,
    HYPHEN,
    PERIOD,
    SPACE,
    SYMBOLS,
    among,
    is_letter,
    symbol_set,
    symbols_of,
)
from hebspace_cli.text.words import Words

UNITS, TENS, HUNDREDS = "אבגדהוזחט", "יכלמנסעפצ", "קרשת"
ORDINALS = "ראשון|ראשונ|שני|שלישי|רביעי|חמישי|שישי|שביעי|שמיני|תשיעי|עשירי"
NUMERAL = f'(?:[{TENS}][{UNITS}]|ק[יכל][{UNITS}]?|ט[וז]|[יכלט]["״][{UNITS}])(?![א-ת])'

GUARDS = (
    Guard(
        "legal-section",
        "A number with letters that count",
        "לפי סעיף 36יא לחוק",
        TOKEN,
        (
            (DIGITS, TENS + "קט"),
            (TENS + 'ט"״', UNITS, DIGITS),
            ("נשעמי", "יןהת", DIGITS),
            ("ו", "ן", DIGITS),
        ),
        rf"(?<![\d:/])(?!(?:1[5-9]|20)\d\d)\d{{1,4}}(?!עד ?\d)(?:{NUMERAL}\d*+)++"
        rf"|(?<![א-ת])(?:(?!עד){NUMERAL}\d|(?:{ORDINALS})(?:ת|י?ה)?\d(?![\d.:/]\d|\d))",
    ),
    Guard("verse", "Chapter and verse in letters", "כמו שכתוב (בראשית יב:לא) על אברהם"),
)

RANKS = np.zeros(SYMBOLS, np.int64)  # final letters have none
RANKS[symbols_of(UNITS + TENS + HUNDREDS)] = [1] * 9 + [2] * 9 + [3] * 4
FIFTEEN_SIXTEEN = keys_of('טו טז ט"ו ט"ז קטו קטז')
# These spell numbers too, but are far more often words.
EVERYDAY_WORDS = keys_of('לא מה לו לה עד פה נא יד צד צו קל קו קצה קפה קנה מ"ג ק"ג ק"מ')
HIGH = symbol_set("רשת")
CITED = keys_of(
    "בראשית שמות ויקרא במדבר דברים יהושע שופטים ישעיה ישעיהו ירמיה ירמיהו יחזקאל תהלים תהילים "
    "משלי איוב פרק בפרק פסוק פסוקים דף בדף סימן סעיף סעיפים מזמור א ב "
    "הושע יואל עמוס מיכה זכריה מלאכי רות איכה קהלת אסתר דניאל עזרא נחמיה ברכות עירובין פסחים יומא "
    "סוכה תענית מגילה חגיגה יבמות כתובות נדרים סוטה גיטין קידושין קמא מציעא בתרא סנהדרין חולין"
)
NO_NUMERAL, DOUBTFUL, CLEAR = range(3)


@helper
def in_verse(codes: Bytes, words: Words, word: int, place: int) -> bool:
    """Whether the mark before `place` stands between two numerals."""
    mark = codes[place - 1]
    if is_letter(mark) and codes[place] == DIGIT:  # with no mark between them: תהלים קמה16
        start = int64(words.starts[word])
        return _numeral(codes, start, place) != NO_NUMERAL and _is_cited(
            codes, words, word - 1, start
        )
    if not (PERIOD <= mark <= COMMA or mark == COLON):
        return False
    members = LETTERS | QUOTES | 1 << DIGIT
    start, end = run_start(codes, place - 1, members), run_end(codes, place, members)
    start = min(run_end(codes, start, QUOTES), place - 1)
    left, right = _numeral(codes, start, place - 1), _numeral(codes, place, end)
    prefix = end - place == 1 and codes[end] == HYPHEN and not is_letter(codes[end + 1])
    if prefix or min(left, right) == NO_NUMERAL:
        return False
    book = word - 1 - (words.starts[word] > start and codes[start] != DIGIT)
    short = end - start == 5 and codes[start] != DIGIT and codes[place] != DIGIT
    clear = max(left, right) == CLEAR or (mark == COLON and short)
    return clear or _is_cited(codes, words, book, start)


@helper
def _is_cited(codes: Bytes, words: Words, book: int, start: int) -> bool:
    """Whether the word `book` stands just before `start`, and is one that a number follows."""
    before = book >= 0 and words.ends[book] == start - 1 and codes[start - 1] == SPACE
    return before and listed(words.keys[book], CITED)


@helper
def _numeral(codes: Bytes, start: int, end: int) -> int:
    """A numeral's letters go down from hundreds to units."""
    if not 0 < end - start <= 5:
        return NO_NUMERAL
    if run_end(codes, start, 1 << DIGIT) == end:
        return DOUBTFUL if end - start <= 3 else NO_NUMERAL
    key, above = key_of(codes, start, end), 4
    for at in range(start, end):
        if not among(codes[at], QUOTES):
            rank = RANKS[codes[at]]
            if not 0 < rank < above and not listed(key, FIFTEEN_SIXTEEN):
                return NO_NUMERAL
            above = rank
    if above == 4:
        return NO_NUMERAL
    # Many words and acronyms start with a letter that counts hundreds.
    return DOUBTFUL if listed(key, EVERYDAY_WORDS) or among(codes[start], HIGH) else CLEAR
