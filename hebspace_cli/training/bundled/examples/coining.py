"""Words that look glued and must stay whole, made from the training text and lists."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from hebspace_cli.lexicon.morphology import best_stem
from hebspace_cli.lexicon.probes import look_up
from hebspace_cli.lexicon.tables import STEPS_PER_NAT, Lexicon, cost_of
from hebspace_cli.runtime.kernels import int64, kernel
from hebspace_cli.text.affixes import COMBINING_FORMS
from hebspace_cli.text.batch import Bytes, Flags, Ints
from hebspace_cli.text.symbols import EDGE, FINALS, MARGIN, symbols_of
from hebspace_cli.text.words import Words, find_words
from hebspace_cli.training.bundled.corpus import encode, gather, spread

RARE_COST, CONTENT_COST = 12.5, 9.5  # above which a word may be replaced, or compounded
REAL_WORD_COST = 16.5
PREFIXED_SHARE = 0.3
COMMON_PREFIXES = "ו ה ב ל מ ש " * 3 + "כ וה וב ול ומ שה שב של שמ מה כש"
# Shares of the words that could become each kind.
BLENDS, COMPOUNDS, SHIN_LAMED = 0.012, 0.006, 0.01
LISTED_FORM_SHARE = 0.6
VAV, SHIN = symbols_of("וש")


class Pieces(NamedTuple):
    """Ranges of some symbols."""

    codes: Bytes
    starts: Ints
    ends: Ints


def coin_words(codes: Bytes, lexicon: Lexicon, pool: Bytes, rate: float, rng: Generator) -> Bytes:
    """`pool` stands for the web's long tail, and replaces `rate` of the uncommon words."""
    spare = _words_of(pool)
    if not len(spare.starts):
        return codes
    words = find_words(codes)
    look_up(lexicon, words)
    starts, ends = words.starts.astype(np.int64), words.ends.astype(np.int64)
    stems = np.empty(len(starts), np.int64)
    _find_stems(lexicon, codes, words, stems)
    costs = _costs(words)
    rare, content = costs > RARE_COST, (costs > CONTENT_COST) & (ends - stems > 3)
    relative = (stems == starts + 1) & (codes[starts] == SHIN)
    chances = [rare * rate, rare * BLENDS, content * COMPOUNDS, relative * SHIN_LAMED]
    kinds = (rng.random(len(starts)) > np.cumsum(chances, axis=0)).sum(axis=0)
    swapped, blended, compounded, shin = (np.flatnonzero(kinds == kind) for kind in range(4))

    prefixes = _draw(_words_of(encode([COMMON_PREFIXES])), len(swapped), rng)
    prefixes = _only(prefixes, rng.random(len(swapped)) < PREFIXED_SHARE)
    nouns = Pieces(codes, stems[content], ends[content]) if content.any() else spare
    shin_lamed = _draw(_words_of(encode(["של"])), len(shin), rng)
    return _rewrite(
        codes,
        (starts[swapped], ends[swapped], [prefixes, _draw(spare, len(swapped), rng)]),
        (stems[blended], ends[blended], _blends(lexicon, spare, len(blended), rng)),
        (stems[compounded], stems[compounded], _forms(lexicon, spare, len(compounded), rng)),
        (starts[shin], ends[shin], [shin_lamed, _draw(nouns, len(shin), rng)]),
    )


def _blends(lexicon: Lexicon, spare: Pieces, count: int, rng: Generator) -> list[Pieces]:
    """The head of one rare word on the tail of another, as drugs and brands are named."""
    head, tail = _draw(spare, count, rng), _draw(spare, count, rng)
    head_end = np.minimum(head.starts + rng.integers(3, 6, count), head.ends - 1)
    tail_start = np.maximum(tail.ends - rng.integers(3, 6, count), tail.starts + 1)
    cut = head._replace(ends=head_end)
    odd = _is_no_word(lexicon, cut)
    return [
        head._replace(ends=np.where(odd, head_end, head.ends)),
        _only(tail._replace(starts=tail_start), odd),
    ]


def _forms(lexicon: Lexicon, spare: Pieces, count: int, rng: Generator) -> list[Pieces]:
    """A combining form, or the start of a loanword that could be one."""
    listed = _draw(_words_of(encode([COMBINING_FORMS])), count, rng)
    cuts = spare.starts[:, None] + np.arange(4, 7)
    fits = (spare.codes[cuts - 1] == VAV) & (cuts + 2 < spare.ends[:, None])
    fits &= FINALS >> spare.codes[cuts - 2].astype(np.int64) & 1 == 0
    if not fits.any():
        return [listed]
    loans = _draw(Pieces(spare.codes, spare.starts[np.nonzero(fits)[0]], cuts[fits]), count, rng)
    is_listed = (rng.random(count) < LISTED_FORM_SHARE) | ~_is_no_word(lexicon, loans)
    return [_only(listed, is_listed), _only(loans, ~is_listed)]


def _is_no_word(lexicon: Lexicon, pieces: Pieces) -> Flags:
    """A real word joined to another would be glue, taught as its opposite."""
    lengths = pieces.ends - pieces.starts + 1
    listing = gather(pieces.codes, pieces.starts, lengths)
    listing[np.cumsum(lengths) - 1] = EDGE
    words = find_words(np.pad(listing, MARGIN))
    look_up(lexicon, words)
    owners = np.searchsorted(np.cumsum(lengths), words.starts - MARGIN, "right")
    return ~np.isin(np.arange(len(lengths)), owners[_costs(words) < REAL_WORD_COST])


def _costs(words: Words) -> np.ndarray:
    return np.where(words.entries, (words.entries & 0xFF) / STEPS_PER_NAT, np.inf)


def _words_of(codes: Bytes) -> Pieces:
    words = find_words(codes)
    return Pieces(codes, words.starts.astype(np.int64), words.ends.astype(np.int64))


def _draw(pieces: Pieces, count: int, rng: Generator) -> Pieces:
    chosen = rng.integers(len(pieces.starts), size=count)
    return Pieces(pieces.codes, pieces.starts[chosen], pieces.ends[chosen])


def _only(pieces: Pieces, kept: np.ndarray) -> Pieces:
    return pieces._replace(ends=np.where(kept, pieces.ends, pieces.starts))


def _rewrite(codes: Bytes, *changes: tuple[Ints, Ints, Sequence[Pieces]]) -> Bytes:
    """`codes` with each range replaced by its pieces, end to end."""
    kept = np.ones(len(codes), np.bool_)
    places, added = [], []
    for starts, ends, columns in changes:
        kept[spread(starts, ends - starts)] = False
        for source, first, last in columns:
            places.append(np.repeat(starts, last - first))
            added.append(gather(source, first, last - first))
    at = np.concatenate(places)  # `insert` keeps the order of what goes to one place
    return np.insert(codes, at, np.concatenate(added))[np.insert(kept, at, True)]


@kernel
def _find_stems(lexicon: Lexicon, codes: Bytes, words: Words, stems: Ints) -> None:
    for word in range(len(stems)):
        start, end = int64(words.starts[word]), int64(words.ends[word])
        stem_start, stem = best_stem(lexicon, codes, start, end)
        stems[word] = stem_start if cost_of(stem) < cost_of(words.entries[word]) else start
