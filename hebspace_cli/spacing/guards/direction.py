"""Visual-order Hebrew, stored back to front, whose marks and final letters look like seams."""

import numpy as np

from hebspace_cli.runtime.kernels import inline, int64, kernel
from hebspace_cli.text.batch import Bytes, Flags
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.symbols import FINALS, GERESH, QUOTE, among, is_letter, symbol_set
from hebspace_cli.text.words import Indexes, Words

NEVER_LAST = symbol_set("כמנצ")  # פ ends loanwords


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


@inline
def _shape(codes: Bytes, start: int, end: int) -> int:
    """Above 0 if a word's first and last letters have the forms of logical order, else below."""
    first, last = codes[start], codes[end - 1]
    if end - start < 2 or not is_letter(codes[end - 2]) or GERESH <= codes[end] <= QUOTE:
        return 0  # abbreviations end in any form
    finals = among(last, FINALS) - among(first, FINALS)
    return 2 * finals + among(first, NEVER_LAST) - among(last, NEVER_LAST)
