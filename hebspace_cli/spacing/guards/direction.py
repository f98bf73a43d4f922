"""Visual-order Hebrew, stored back to front, whose marks and final letters look like seams."""

import numpy as np

from hebspace_cli.lexicon.lattice import LONGEST_PIECE
from hebspace_cli.lexicon.morphology import key_cost
from hebspace_cli.lexicon.tables import Lexicon, cost_of
from hebspace_cli.runtime.kernels import helper, inline, int64, kernel
from hebspace_cli.spacing.guards.guard import LINE, Guard, Span
from hebspace_cli.spacing.marks import NEVER_LAST, STOPS, is_scrambled
from hebspace_cli.text.batch import Bytes, Flags
from hebspace_cli.text.keys import Key, extend
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.symbols import COMMA, FINALS, GERESH, QUOTE, SPACE, Symbols, among, is_letter
from hebspace_cli.text.words import Indexes, Words

GUARDS = (
    Guard("reversed", "Hebrew in visual order", "הבר הדות,בוט רקוב"),
    Guard(
        "stray-mark",
        "A mark set before its word, on a page where marks start lines too",
        "נזק שנגרם עקב ביקוע ,גרעיני\n.או עקב קרינה",
    ),
    Guard(
        "line-start-mark",
        "A mark at the start of a line, which is markup or a sentence's end in visual order",
        "?מה קורה כאן",
        LINE,
        (("\n", ".,!?:;)]-\"'*#> \t(·"), (">}", ".,!?:;")),
        r"""\A(?:[-–"'*#>( \t]++|· ++|<[A-Za-z][^<>\n]*+>|\{\\[^{}\n]*+\})*+[.,!?:;)\]…]++[^ \t]""",
    ),
)

NEARBY = 20  # words on each side that tell the direction
NEXT_ITEM = 50
SURE, LEAST = 12.0, 3.0  # nats
COMMON_COST, MOST_PER_WORD, PER_SHAPE = 9.0, 6.0, 2.5


def reversed_texts(parsed: Parsed) -> Flags:
    """For each text, whether most of its Hebrew is in visual order."""
    flags = np.empty(len(parsed.texts), np.bool_)
    _flag_texts(parsed.symbols.codes, parsed.symbols.edges, parsed.words, flags)
    return flags


@kernel
def _flag_texts(codes: Bytes, edges: Indexes, words: Words, flags: Flags) -> None:
    word = 0
    for row in range(len(flags)):
        lean = 0
        while word < len(words.starts) and words.starts[word] < edges[row + 1]:
            lean += _shape(codes, int64(words.starts[word]), int64(words.ends[word]))
            word += 1
        flags[row] = lean < -1


@helper
def is_stray_mark(symbols: Symbols, place: int, start: int, end: int) -> bool:
    """Whether a stop may be the end of the word that it leads. In a list, commas are in place."""
    codes, mark = symbols.codes, place - 1
    if not (among(codes[mark], STOPS) and codes[mark - 1] == SPACE and codes[place] != SPACE):
        return False
    if codes[mark] == COMMA:
        for at in range(max(start, mark - NEXT_ITEM), min(end, mark + NEXT_ITEM)):
            if codes[at] == COMMA and at != mark and is_letter(codes[at + 1]):
                return False
    return is_scrambled(symbols, mark, False)


@helper
def reads_backwards(
    lexicon: Lexicon, codes: Bytes, words: Words, word: int, line: Span, text: Span
) -> bool:
    """Ask the words of the line, nearest first, and those of other lines if they cannot tell."""
    lean = 0.0
    for first, last in (line, text):
        for index in range(2 * NEARBY + 1):
            other = word + (index + 1) // 2 * (1 if index % 2 else -1)
            if 0 <= other < len(words.starts) and first <= words.starts[other] < last:
                start, end = int64(words.starts[other]), int64(words.ends[other])
                lean += _lean(lexicon, codes, start, end, cost_of(words.entries[other]))
                if abs(lean) >= SURE:
                    break
        if abs(lean) >= LEAST:
            break
    return lean <= -LEAST


@inline
def _lean(lexicon: Lexicon, codes: Bytes, start: int, end: int, cost: float) -> float:
    """How much likelier a word is as it stands than back to front."""
    before, after = start - 1 - (codes[start - 1] == SPACE), end + (codes[end] == SPACE)
    if codes[before] == GERESH or codes[after] == GERESH:
        return PER_SHAPE * _shape(codes, start, end)  # perhaps a piece of a broken word
    gain = 0.0
    if end - start > 2 and cost < COMMON_COST:
        gain = MOST_PER_WORD
    elif 1 < end - start < LONGEST_PIECE:
        key = Key(0)
        for at in range(end - 1, start - 1, -1):
            key = extend(key, codes[at])
        gain = min(max((key_cost(lexicon, key) - cost) / 2, -MOST_PER_WORD), MOST_PER_WORD)
    return gain + PER_SHAPE * _shape(codes, start, end)


@inline
def _shape(codes: Bytes, start: int, end: int) -> int:
    """Above 0 if a word's first and last letters have the forms of logical order, else below."""
    first, last, after = codes[start], codes[end - 1], codes[end + (codes[end] == SPACE)]
    if end - start < 2 or not is_letter(codes[end - 2]) or GERESH <= after <= QUOTE:
        return 0  # abbreviations end in any form
    finals = among(last, FINALS) - among(first, FINALS)
    return 2 * finals + among(first, NEVER_LAST) - among(last, NEVER_LAST)
