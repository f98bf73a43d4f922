"""Making clean text look crawled: typos, misread letters and, last, missing spaces."""

import numpy as np
from numpy.random import Generator

from hebspace_cli.lexicon.morphology import NEXT_SOUND_ALIKE, VOWEL_LETTERS
from hebspace_cli.text.batch import Bytes, Flags
from hebspace_cli.text.symbols import (
    EDGE,
    FINALS,
    GERESH,
    HAVE_FINALS,
    LAST_LETTER,
    NEWLINE,
    QUOTE,
    SPACE,
    symbols_of,
)
from hebspace_cli.text.words import find_words

# Shares of lines that lost all, or many, of their spaces, as text from PDFs does.
SOLID_LINES, SHREDDED_LINES, SHREDDED_RATE = 0.003, 0.01, 0.4
AFTER_ACRONYM = 2.5  # times the rate: acronyms are few, and each ends in its own way
SCANNED_LINES, MISREAD_LETTERS = 0.03, 0.04
LOOK_ALIKES = ("בכ", "דרך", "החת", "וזן", "יו", "סםט", "גנ", "עצ", "מט", "פף")
KEYBOARD_ROWS = ("קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ")


def _keyboard_neighbours() -> Bytes:
    table = np.tile(np.arange(QUOTE + 1, dtype=np.uint8), (2, 1))
    for row in map(symbols_of, KEYBOARD_ROWS):
        table[0, row[1:]], table[1, row[:-1]] = row[:-1], row[1:]
    return table


KEYBOARD_NEIGHBOURS = _keyboard_neighbours()


def misread(codes: Bytes, rng: Generator) -> Bytes:
    """In a few lines, take letters for their look-alikes, as OCR does."""
    lines = _lines(codes)
    scanned = np.flatnonzero((rng.random(lines[-1] + 1) < SCANNED_LINES)[lines])
    at = scanned[rng.random(len(scanned)) < MISREAD_LETTERS * len(LOOK_ALIKES)]
    groups, codes = rng.integers(len(LOOK_ALIKES), size=len(at)), codes.copy()
    for number, group in enumerate(map(symbols_of, LOOK_ALIKES)):
        wrong = at[(groups == number) & np.isin(codes[at], group)]
        codes[wrong] = rng.choice(group, len(wrong))
    return codes


def add_typos(codes: Bytes, rate: float, rng: Generator) -> Bytes:
    words = find_words(codes)
    sizes = words.ends - words.starts
    chosen = np.flatnonzero((sizes > 3) & (rng.random(len(sizes)) < rate))
    inside = words.starts[chosen] + rng.integers(sizes[chosen] - 1)
    last = words.ends[chosen] - 1
    kinds = rng.integers(12, size=len(chosen))
    codes, copies = codes.copy(), np.ones(len(codes), np.int8)

    at = inside[kinds < 2]
    codes[at] = KEYBOARD_NEIGHBOURS[rng.integers(2, size=len(at)), codes[at]]
    at = inside[kinds == 2]
    codes[at] = NEXT_SOUND_ALIKE[codes[at]]
    at = inside[kinds == 3]
    codes[at], codes[at + 1] = codes[at + 1], codes[at]
    copies[inside[(kinds == 4) | (kinds == 5)]] = 0
    copies[inside[kinds == 6]] = 2
    at = np.where(rng.random(len(last)) < 0.5, last, inside)[kinds == 7]
    copies[at] = rng.integers(2, 7, size=len(at))  # drawn out for emphasis
    at = last[kinds == 8]
    codes[at] += (FINALS >> codes[at].astype(np.int64) & 1).astype(np.uint8)
    at = inside[kinds == 8]
    codes[at] -= (HAVE_FINALS >> codes[at].astype(np.int64) & 1).astype(np.uint8)
    at = inside[kinds > 8]
    copies[at] = 2
    stray = rng.integers(1, LAST_LETTER + 1, size=len(at))
    added = np.where(kinds[kinds > 8] > 9, rng.choice(VOWEL_LETTERS, len(at)), stray)
    typed = np.repeat(codes, copies)
    typed[np.cumsum(copies, dtype=np.int64)[at] - 1] = added
    return typed


def remove_spaces(
    codes: Bytes, rates: np.ndarray, seams: float, rng: Generator
) -> tuple[Bytes, Flags]:
    """The glued text, and which of its symbols lost the space before them.

    `rates` has one for each symbol. `seams` scales it where a mark or line break goes too.
    """
    words = find_words(codes)
    starts, ends = words.ends[:-1].astype(np.int64), words.starts[1:]
    starts += (codes[starts] == GERESH) & (ends - starts > 1)
    plain = (ends - starts == 1) & (codes[starts] == SPACE)
    inner = (codes[ends - 1] == SPACE) | (codes[ends - 1] == NEWLINE)
    seam = ~plain & inner & (ends - starts <= 2) & (codes[starts] != EDGE)
    abbreviated = (codes[words.ends[:-1] - 2] == QUOTE) | (codes[words.ends[:-1]] == GERESH)
    chance = rates[ends] * np.where(plain, np.where(abbreviated, AFTER_ACRONYM, 1), seam * seams)
    glued = rng.random(len(chance)) < chance
    kept, missing = np.ones(len(codes), bool), np.zeros(len(codes), bool)
    kept[starts[glued]] = kept[ends[glued] - 1] = False
    missing[ends[glued]] = True
    return codes[kept], missing[kept]


def line_rates(codes: Bytes, rate: float, rng: Generator) -> np.ndarray:
    lines = _lines(codes)
    shares = [SOLID_LINES, SHREDDED_LINES, 1 - SOLID_LINES - SHREDDED_LINES]
    return rng.choice(np.array([1.0, SHREDDED_RATE, rate], np.float32), lines[-1] + 1, p=shares)[
        lines
    ]


def _lines(codes: Bytes) -> np.ndarray:
    return np.cumsum((codes == EDGE) | (codes == NEWLINE), dtype=np.int32)
