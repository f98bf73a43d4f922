"""Labelled gaps: each fold's text, roughened, through the same screen that `fix` uses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hebspace_cli.lexicon.probes import look_up
from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.spacing.bundled.screen import Gaps, Gate, screen
from hebspace_cli.text.batch import Bytes, Flags
from hebspace_cli.text.keys import Keys
from hebspace_cli.text.words import Words, find_words
from hebspace_cli.training.bundled.corpus import Part
from hebspace_cli.training.bundled.examples import arranging, roughening
from hebspace_cli.training.bundled.examples.coining import coin_words
from hebspace_cli.training.bundled.lexicon.cleaning import Glue
from hebspace_cli.training.bundled.lexicon.counting import Counts
from hebspace_cli.training.bundled.lexicon.tables import build_lexicon, probabilities
from hebspace_cli.training.bundled.recipe import Settings

# The share of words hidden from a fold's lexicon, by their log probability.
HIDING = ((math.log(1e-8), math.log(1e-7), math.log(2e-6)), (0.3, 0.12, 0.0))
POOL_FREQUENCY = 3e-7  # words rarer than this stand in for the web's long tail
# Times the glue rate: phrases and items meet where the markup between them was dropped.
PROSE_SEAMS, MENU_SEAMS = 1.2, 3.5


@dataclass(frozen=True)
class Fold:
    parts: Sequence[Part]
    lexicon: Lexicon  # counted on the other folds
    rare_words: Bytes
    unlabelled_glue: Keys  # sorted; taught as whole words, these would cap every logit


@dataclass(frozen=True)
class Examples:
    codes: Bytes
    words: Words
    gaps: Gaps
    labels: Flags  # [gaps, 2]: GLUED and HERE


def prepare_fold(
    number: int,
    parts: Sequence[Part],
    counts: Counts,
    glue: Glue,
    settings: Settings,
    rng: Generator,
) -> Fold:
    """Hide some rare words, so that unknown and right is as common as it is on the web."""
    probability = probabilities(counts, number)
    chance = np.interp(np.log(np.maximum(probability, 1e-12)), *HIDING)
    hidden = rng.random(len(chance)) < chance
    listed = (counts.web > 0) | (counts.flags != 0)
    rare = listed & ~glue.likely & (counts.lengths > 3) & (probability < POOL_FREQUENCY)
    pool = np.flatnonzero(rare & (hidden | (rng.random(len(chance)) < chance)))
    own = [part for part in parts if part.fold == number and part.passes]
    lexicon = build_lexicon(counts, settings, number, hidden | glue.certain)
    return Fold(own, lexicon, counts.listing(pool), counts.words.keys[glue.likely])


def one_round(
    folds: Sequence[Fold],
    settings: Settings,
    rng: Generator,
    gate: Gate,
    share: float = 1.0,
    menus: float = 1.0,
) -> Iterator[Examples]:
    for fold in folds:
        for codes, glue, seams in _pages(fold, share, menus * share, rng):
            codes = roughen(codes, fold, settings, rng)
            rates = roughening.line_rates(codes, settings.glue_rate, rng) * glue
            yield from label(fold, gate, *roughening.remove_spaces(codes, rates, seams, rng))


def _pages(
    fold: Fold, share: float, menus: float, rng: Generator
) -> Iterator[tuple[Bytes, float, float]]:
    """Clean text, each with its factors on the glue rate: everywhere, and at seams."""
    for part in fold.parts:
        for done in range(0 if part.is_list else math.ceil(part.passes * share)):
            lines = arranging.sample_lines(part.codes, part.passes * share - done, rng)
            yield lines, part.glue, PROSE_SEAMS
    yield menus_of(fold, menus, rng), 1.0, MENU_SEAMS


def menus_of(fold: Fold, share: float, rng: Generator) -> Bytes:
    lists = [(part.codes, part.passes * share) for part in fold.parts if part.is_list]
    prose = [part for part in fold.parts if not part.is_list and part.glue]
    best = max(prose, key=lambda part: part.passes * len(part.codes), default=None)
    nothing = np.zeros(2 * arranging.MARGIN, np.uint8)
    return arranging.make_menus(lists or [(nothing, 0)], best.codes if best else nothing, rng)


def roughen(codes: Bytes, fold: Fold, settings: Settings, rng: Generator) -> Bytes:
    codes = coin_words(codes, fold.lexicon, fold.rare_words, settings.rare_word_rate, rng)
    return roughening.misread(roughening.add_typos(codes, settings.typo_rate, rng), rng)


def _among(keys: Keys, ascending: Keys) -> Flags:
    return np.searchsorted(ascending, keys, "right") > np.searchsorted(ascending, keys)


def label(fold: Fold, gate: Gate, codes: Bytes, missing: Flags) -> Iterator[Examples]:
    words = find_words(codes)
    look_up(fold.lexicon, words)
    places = np.flatnonzero(missing)
    glued = np.searchsorted(places, words.ends) > np.searchsorted(places, words.starts + 1)
    for gaps in screen(fold.lexicon, gate, codes, words):
        labels = np.stack([glued[gaps.words], missing[gaps.places]], axis=1)
        known = labels[:, 0] | ~_among(words.keys[gaps.words], fold.unlabelled_glue)
        described = known[gaps.rows >= 0]
        rows = np.where(gaps.rows >= 0, np.cumsum(known & (gaps.rows >= 0)) - 1, -1)
        kept = (column[known] for column in (gaps.places, gaps.words, gaps.logits, rows))
        gaps = Gaps._make([*kept, gaps.features[described], gaps.ids[described]])
        yield Examples(codes, words, gaps, labels[known])
