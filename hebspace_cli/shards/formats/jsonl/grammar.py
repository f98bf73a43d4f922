"""JSON's grammar and the wanted fields as tables, which keep the scanner quick to compile.

The grammar is that of `json.loads`, with `NaN` and `Infinity`.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hebspace_cli.shards.formats import batches
from hebspace_cli.text.batch import Ints

# A row has failed in these states,
NOT_JSON, NOT_UTF8, NOT_OBJECT, TOO_DEEP = range(4)
# waits for its next token in these,
START, FIRST_KEY, NEXT_KEY, COLON, FIRST_ITEM, VALUE, IN_OBJECT, IN_LIST, DONE = range(4, 13)
# and needs the scanner to act in these.
OPEN_OBJECT, OPEN_LIST, CLOSE, KEY, STRING, SCALAR = range(13, 19)
# Within a scalar. Each letter of a literal has a state too, from LETTERS on.
MINUS, POINT, EXPONENT, SIGN, ZERO, WHOLE, FRACTION, POWER, LITERAL, LETTERS = range(19, 29)
DIGITS = b"0123456789"

MOVES = {
    START: {b"{": OPEN_OBJECT},
    FIRST_KEY: {b'"': KEY, b"}": CLOSE},
    NEXT_KEY: {b'"': KEY},
    COLON: {b":": VALUE},
    VALUE: {b"{": OPEN_OBJECT, b"[": OPEN_LIST, b'"': STRING, DIGITS + b"-tfnNI": SCALAR},
    IN_OBJECT: {b",": NEXT_KEY, b"}": CLOSE},
    IN_LIST: {b",": VALUE, b"]": CLOSE},
    SCALAR: {b"-": MINUS, DIGITS: WHOLE, b"0": ZERO},
    MINUS: {DIGITS: WHOLE, b"0": ZERO},
    ZERO: {b".": POINT, b"eE": EXPONENT},
    WHOLE: {DIGITS: WHOLE, b".": POINT, b"eE": EXPONENT},
    POINT: {DIGITS: FRACTION},
    FRACTION: {DIGITS: FRACTION, b"eE": EXPONENT},
    EXPONENT: {b"+-": SIGN, DIGITS: POWER},
    SIGN: {DIGITS: POWER},
    POWER: {DIGITS: POWER},
}
MOVES[FIRST_ITEM] = {**MOVES[VALUE], b"]": CLOSE}


def _steps() -> np.ndarray:
    """The next state, by state and byte."""
    rows = [bytearray([NOT_OBJECT if state == START else NOT_JSON]) * 256 for state in range(64)]
    for state, row in enumerate(rows):
        blanks = {b" \t\r": state} if START <= state <= DONE else {}
        for letters, following in (MOVES.get(state, {}) | blanks).items():
            for byte in letters:
                row[byte] = following
    fresh = iter(range(LETTERS, len(rows)))
    for word in (b"true", b"false", b"null", b"NaN", b"Infinity"):
        state = SCALAR
        for byte in word[:-1]:
            rows[state][byte] = state = next(fresh)
        rows[state][word[-1]] = LITERAL
    rows[MINUS][ord("I")] = rows[SCALAR][ord("I")]
    return np.frombuffer(b"".join(rows), np.uint8).reshape(-1, 256)


STEPS = _steps()
# The verdict on a row that ends in each state.
VERDICTS = np.full(len(STEPS), batches.NOT_JSON, np.uint8)
VERDICTS[[START, DONE]] = batches.BLANK, batches.GOOD
VERDICTS[[NOT_UTF8, NOT_OBJECT, TOO_DEEP]] = batches.NOT_UTF8, batches.NOT_OBJECT, batches.TOO_DEEP

NOWHERE, ROOT = range(2)


class Paths(NamedTuple):
    """A trie of the wanted fields, each with a dot before every key."""

    steps: Ints  # the next node, by node and byte
    fields: Ints  # the index of the field that ends at each node, or -1


@cache
def paths_of(fields: Sequence[str]) -> Paths:
    names = [f".{field}".encode("utf-8", "surrogatepass") for field in fields]
    size = ROOT + 1 + sum(map(len, names))
    paths, fresh = Paths(np.zeros((size, 256), np.int64), np.full(size, -1)), ROOT
    for index, name in enumerate(names):
        node = ROOT
        for byte in name:
            if paths.steps[node, byte] == NOWHERE:
                paths.steps[node, byte] = fresh = fresh + 1
            node = paths.steps[node, byte]
        paths.fields[node] = index
    return paths
