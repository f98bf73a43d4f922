"""The prefixes and suffixes of Hebrew words."""

import numpy as np

from hebspace_cli.runtime.kernels import inline
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.keys import Key, key_of, keys_of, listed
from hebspace_cli.text.symbols import SYMBOLS, among, symbol_set, symbols_of

PREFIXES = [
    conjunction + relative + preposition
    for conjunction in ("", "ו")
    for relative in ("", "ש", "כש")
    for preposition in ("", "ה", "ב", "ל", "כ", "מ", "מה", "בכ", "לכ", "מכ")
][1:]
LONGEST_PREFIX = max(map(len, PREFIXES))
PREFIX_LETTERS = np.array(symbols_of("והבלמשכ"))
PREFIX_SET = symbol_set("והבלמשכ")
# Number, gender, person and possession, with the Aramaic and biblical endings.
SUFFIX_KEYS = keys_of(
    "ה ת י ו ך ם ן א ים ות ית נו כם כן הם הן יו יה יך תי תם תן תו תה תך ון ין ני הו נה "
    "יים יות ינו יכם יכן יהם יהן ייך תנו תכם תכן ותי ותיו ותיה ותיך ותינו ותיכם ותיכן ותיהם ותיהן"
)
LONGEST_SUFFIX = 5

# Greek and Latin forms that join a word to make one: מיקרוגל, פסיכודרמה.
COMBINING_FORMS = (
    "מיקרו מאקרו מקרו ננו פיקו מגה גיגה קילו מילי סנטי מיני מולטי פולי מונו אנטי פסאודו פסבדו "
    "קוואזי קווזי סמי אולטרה אינפרה אינטר אינטרה טרנס היפר היפו סופר פוסט פרוטו ניאו נאו מטא "
    "רטרו אוטו הטרו הומו איזו טלה ביו גיאו גאו אקו אגרו אסטרו אווירו אירו הידרו תרמו אלקטרו "
    "מגנטו אופטו פוטו רדיו סטריאו ספקטרו פייזו קריו פטרו כימו ציטו היסטו אימונו נוירו פסיכו "
    "סוציו אתנו פיזיו קרדיו גסטרו אנדו אקסו אורתו אוסטאו פרמקו פליאו ארכיאו אנתרופו מורפו טכנו "
    "קריפטו אודיו אנגלו אינדו אפרו ניטרו כלורו פלואורו"
)
COMBINING_KEYS = keys_of(COMBINING_FORMS)


def _prefix_steps() -> Bytes:
    """By a prefix's number and a symbol: that of the prefix which they make, or 0."""
    numbers = {prefix: number for number, prefix in enumerate(["", *PREFIXES])}
    steps = np.zeros((len(numbers), SYMBOLS), np.uint8)
    for prefix in PREFIXES:
        steps[numbers[prefix[:-1]], symbols_of(prefix[-1])] = numbers[prefix]
    return steps


PREFIX_STEPS = _prefix_steps()


@inline
def prefix_lengths(codes: Bytes, start: int, end: int) -> int:
    """A bit set of each length, up to `end`, at which the letters from `start` are a prefix."""
    lengths, prefix = 0, Key(0)
    for at in range(start, end):
        prefix = Key(PREFIX_STEPS[prefix, codes[Key(at)]])
        if not prefix:
            break
        lengths |= 1 << at + 1 - start
    return lengths


@inline
def is_prefix(codes: Bytes, start: int, end: int) -> bool:
    return end - start <= LONGEST_PREFIX and among(end - start, prefix_lengths(codes, start, end))


@inline
def is_suffix(codes: Bytes, start: int, end: int) -> bool:
    return end - start <= LONGEST_SUFFIX and listed(key_of(codes, start, end), SUFFIX_KEYS)
