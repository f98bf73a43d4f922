"""Making clean text look crawled: rare words, typos and, last, missing spaces."""

import numpy as np
from numpy.random import Generator

from hebspace_cli.lexicon.morphology import NEXT_SOUND_ALIKE, VOWEL_LETTERS
from hebspace_cli.lexicon.tables import Lexicon, look_up
from hebspace_cli.text.batch import Bytes, Flags
from hebspace_cli.text.symbols import (
    EDGE,
    FINALS,
    GERESH,
    HAVE_FINALS,
    LAST_LETTER,
    MARGIN,
    NEWLINE,
    QUOTE,
    SPACE,
    symbols_of,
)
from hebspace_cli.text.words import Words, find_words
from hebspace_cli.training.bundled.corpus import encode, gather

RARE_STEPS = 125  # the cost, in the lexicon's steps, above which a word may be replaced
PREFIXED_SHARE = 0.3
COMMON_PREFIXES = "ו ה ב ל מ ש " * 3 + "כ וה וב ול ומ שה שב של שמ מה כש"
# Shares of lines that lost all, or many, of their spaces, as text from PDFs does.
SOLID_LINES, SHREDDED_LINES, SHREDDED_RATE = 0.003, 0.01, 0.4
SEAM_SHARE = 0.7  # of the glue rate: phrases that met where the markup between them was dropped
KEYBOARD_ROWS = ("קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ")


def _keyboard_neighbours() -> Bytes:
    table = np.tile(np.arange(QUOTE + 1, dtype=np.uint8), (2, 1))
    for row in map(symbols_of, KEYBOARD_ROWS):
        table[0, row[1:]], table[1, row[:-1]] = row[:-1], row[1:]
    return table


KEYBOARD_NEIGHBOURS = _keyboard_neighbours()


def sample_lines(codes: Bytes, share: float, rng: Generator) -> Bytes:
    """Some of the lines, in order: half of them as texts of their own, half run together."""
    ends = np.flatnonzero(codes == EDGE)[MARGIN - 1 : -MARGIN]
    chosen = rng.random(len(ends) - 1) < share
    lines = gather(codes, ends[:-1][chosen] + 1, np.diff(ends)[chosen])
    breaks = np.flatnonzero(lines == EDGE)
    lines[breaks[rng.random(len(breaks)) < 0.5]] = NEWLINE
    return np.pad(lines, MARGIN)


def swap_in_rare_words(
    codes: Bytes, lexicon: Lexicon, pool: Bytes, rate: float, rng: Generator
) -> Bytes:
    """Replace some uncommon words by words of `pool`, which stand for the web's long tail."""
    prefix_codes = encode([COMMON_PREFIXES])
    words, spare, prefixes = find_words(codes), find_words(pool), find_words(prefix_codes)
    if not len(spare.keys):
        return codes
    look_up(lexicon, words)
    rare = (words.entries & 0xFF > RARE_STEPS) | (words.entries == 0)
    old = np.flatnonzero(rare & (rng.random(len(rare)) < rate))
    new = rng.integers(len(spare.keys), size=len(old))
    prefix = rng.integers(len(prefixes.starts), size=len(old))
    source = np.concatenate([codes, pool, prefix_codes])
    # Each row is a stretch of the text, a prefix or none, and a new word.
    starts, lengths = np.zeros((2, len(old) + 1, 3), np.int64)
    starts[1:, 0] = words.ends[old]
    lengths[:, 0] = np.append(words.starts[old], len(codes)) - starts[:, 0]
    starts[:-1, 1] = len(codes) + len(pool) + prefixes.starts[prefix]
    lengths[:-1, 1] = (prefixes.ends - prefixes.starts)[prefix]
    lengths[:-1, 1] *= rng.random(len(old)) < PREFIXED_SHARE
    starts[:-1, 2] = len(codes) + spare.starts[new]
    lengths[:-1, 2] = spare.ends[new] - spare.starts[new]
    return gather(source, starts.ravel(), lengths.ravel())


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


def remove_spaces(codes: Bytes, rate: float, rng: Generator) -> tuple[Bytes, Flags]:
    """The glued text, and which of its symbols lost the space before them."""
    words = find_words(codes)
    starts, ends = words.ends[:-1].astype(np.int64), words.starts[1:]
    starts += (codes[starts] == GERESH) & (ends - starts > 1)
    plain = (ends - starts == 1) & (codes[starts] == SPACE)
    inner = (codes[ends - 1] == SPACE) | (codes[ends - 1] == NEWLINE) | (codes[ends - 1] == EDGE)
    seam = ~plain & inner & (ends - starts <= 2)
    chance = np.where(plain, _line_rates(codes, words, rate, rng)[1:], seam * rate * SEAM_SHARE)
    glued = rng.random(len(chance)) < chance
    kept, missing = np.ones(len(codes), bool), np.zeros(len(codes), bool)
    kept[starts[glued]] = kept[ends[glued] - 1] = False
    missing[ends[glued]] = True
    return codes[kept], missing[kept]


def _line_rates(codes: Bytes, words: Words, rate: float, rng: Generator) -> np.ndarray:
    breaks = np.flatnonzero((codes == EDGE) | (codes == NEWLINE))
    shares = [SOLID_LINES, SHREDDED_LINES, 1 - SOLID_LINES - SHREDDED_LINES]
    rates = rng.choice([1.0, SHREDDED_RATE, rate], len(breaks) + 1, p=shares)
    return rates[np.searchsorted(breaks, words.starts)]
