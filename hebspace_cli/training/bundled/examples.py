"""Labelled gaps: each fold's text, roughened, through the same screen that `fix` uses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hebspace_cli.lexicon.tables import Lexicon, look_up
from hebspace_cli.spacing.bundled.screen import Gaps, screen
from hebspace_cli.text.batch import Bytes, Flags
from hebspace_cli.text.words import Words, find_words
from hebspace_cli.training.bundled import roughening
from hebspace_cli.training.bundled.corpus import Part
from hebspace_cli.training.bundled.counting import Counts
from hebspace_cli.training.bundled.recipe import Settings
from hebspace_cli.training.bundled.tables import build_lexicon, probabilities

# The share of words hidden from a fold's lexicon, by their log probability.
HIDING = ((math.log(1e-8), math.log(1e-7), math.log(2e-6)), (0.3, 0.12, 0.0))
POOL_FREQUENCY = 3e-7  # words rarer than this stand in for the web's long tail


@dataclass(frozen=True)
class Fold:
    parts: Sequence[Part]
    lexicon: Lexicon  # counted on the other folds
    rare_words: Bytes


@dataclass(frozen=True)
class Examples:
    codes: Bytes
    words: Words
    gaps: Gaps
    labels: Flags  # [gaps, 2]: GLUED and HERE


def prepare_fold(
    number: int, parts: Sequence[Part], counts: Counts, settings: Settings, rng: Generator
) -> Fold:
    """Hide some rare words, so that unknown and right is as common as it is on the web."""
    probability = probabilities(counts, number)
    chance = np.interp(np.log(np.maximum(probability, 1e-12)), *HIDING)
    hidden = rng.random(len(chance)) < chance
    listed = (counts.web > 0) | (counts.flags != 0)
    rare = listed & (counts.lengths > 3) & (probability < POOL_FREQUENCY)
    pool = np.flatnonzero(rare & (hidden | (rng.random(len(chance)) < chance)))
    own = [part for part in parts if part.fold == number and part.passes]
    return Fold(own, build_lexicon(counts, settings, number, hidden), counts.listing(pool))


def one_round(folds: Sequence[Fold], settings: Settings, rng: Generator) -> Iterator[Examples]:
    for fold in folds:
        for part in fold.parts:
            for done in range(math.ceil(part.passes)):
                codes = roughening.sample_lines(part.codes, part.passes - done, rng)
                codes = roughening.swap_in_rare_words(
                    codes, fold.lexicon, fold.rare_words, settings.rare_word_rate, rng
                )
                codes = roughening.add_typos(codes, settings.typo_rate, rng)
                yield from label(
                    fold.lexicon, *roughening.remove_spaces(codes, settings.glue_rate, rng)
                )


def label(lexicon: Lexicon, codes: Bytes, missing: Flags) -> Iterator[Examples]:
    words = find_words(codes)
    look_up(lexicon, words)
    places = np.flatnonzero(missing)
    glued = np.searchsorted(places, words.ends) > np.searchsorted(places, words.starts + 1)
    for gaps in screen(lexicon, codes, words):
        labels = np.stack([glued[gaps.words], missing[gaps.places]], axis=1)
        yield Examples(codes, words, gaps, labels)
