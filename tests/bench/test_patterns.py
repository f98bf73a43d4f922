"""The regular expressions and the kernels read one alphabet."""

import random
import re

from hebspace_cli import Fixer
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.text import patterns, symbols
from hebspace_cli.text.batch import Texts
from hebspace_cli.text.words import find_words

EVERY_CHARACTER = [chr(code) for code in range(0x10000) if not 0xD800 <= code < 0xE000]


def matching(pattern):
    return re.findall(pattern, "".join(EVERY_CHARACTER))


def words_of(text):
    """Each word's first character, and the one after its last mark."""
    read = symbols.read_symbols(Texts.of([text]))
    words = find_words(read.codes)
    edges = zip(read.positions[words.starts], read.positions[words.ends], strict=True)
    return [tuple(len(text.encode()[:at].decode()) for at in pair) for pair in edges]


def test_a_letter_is_whatever_makes_a_word_alone():
    text = " ".join(EVERY_CHARACTER)
    assert [text[start] for start, _ in words_of(text)] == matching(patterns.LETTER)
    assert {"א", "ת", "װ", "ﭏ"} <= set(matching(patterns.LETTER))
    assert set(matching(patterns.MARK)) >= set(map(chr, range(0x591, 0x5BE)))


def test_words_and_their_gaps_agree():
    rng = random.Random(0)
    letters, marks = matching(patterns.LETTER), matching(patterns.MARK)
    # Not a prefix letter: a geresh after one may open a quotation.
    inner = [f"ג{geresh}ד" for geresh in matching(patterns.GERESH)]
    pieces = [letters, letters, marks, inner, " ,.־1a😀\n"]
    for _ in range(300):
        text = "".join(rng.choice(rng.choice(pieces)) for _ in range(30))
        text = re.sub(f"(?<!{patterns.LETTER}){patterns.MARK}+", "", text)
        inside = [
            at
            for start, end in words_of(text)
            for at in range(start + 1, end)
            if text[at] in letters
        ]
        assert [gap.start() for gap in patterns.GAP.finditer(text)] == inside
        assert all(map(Pair(text, text).between_words, inside))


def test_bench_counts_words_as_fix_does():
    texts = ['צה"ל וצ׳יפס', 'ל"חרם גדול" ב-15', "שָׁ\u200fלוֹם ו/או", "", "none"]
    counts = [Pair(text, text).word_count for text in texts]
    assert counts == Fixer().find(Texts.of(texts)).words.tolist() == [2, 4, 3, 0, 0]
