"""Scorers that stand in for the model, so that tests of the guards do not depend on its weights."""

from dataclasses import replace

import numpy as np

from hebspace_cli import Fixer
from hebspace_cli.edits import apply
from hebspace_cli.spacing.splits import Splits
from hebspace_cli.text.batch import Texts


class EveryGap:
    """Sure of a space before each letter of a word but its first; or, if not `eager`, of none."""

    device = "cpu"

    def __init__(self, eager=True):
        self.eager = eager

    def score(self, parsed, ruled, lowest):
        letters = (parsed.symbols.codes > 0) & (parsed.symbols.codes <= 27) & self.eager
        places = np.flatnonzero(letters[1:] & letters[:-1]).astype(np.int32) + 1
        words = np.searchsorted(parsed.words.starts, places).astype(np.int32) - 1
        return Splits(places, words, np.full(len(places), 99.0))


def fix_with(scorer, strings, fixer=None, **changes):
    pipeline = replace((fixer or Fixer()).load(), scorer=scorer, **changes)
    texts = Texts.of(strings)
    return apply(texts, pipeline.find(texts)).strings()
