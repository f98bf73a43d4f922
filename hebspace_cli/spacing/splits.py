"""Proposed splits inside words, and how sure of each we are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hebspace_cli.spacing.alphabet import Symbols
from hebspace_cli.spacing.lexicon_scorer import Proposals
from hebspace_cli.spacing.surroundings import look_around
from hebspace_cli.spacing.texts import Bytes, Flags
from hebspace_cli.spacing.windows import GLUED, HERE
from hebspace_cli.spacing.words import Indexes, Words

Logits = NDArray[np.float64]

# Once a word is glued for sure, its likeliest seam is worth cutting: 0.7 here passes for 0.98.
PLACE_WEIGHT = 5.0
# Shifts of a word's logit by what the rest of its record shows.
CLEARLY_GLUED = 5.0
PER_GLUED_WORD, PER_GLUED_MARK = 0.8, 0.5  # times the log of one more than their number
PER_ECHO, REPEATED = 1.0, -1.0
PER_FOREIGN_WORD, MOST_FOREIGN_WORDS = -2.5, 6
LARGEST_BOOST = 3.0


class Splits(NamedTuple):
    places: Indexes  # ascending symbols that a space might go before
    words: Indexes
    logits: Logits

    def where(self, chosen: Flags) -> "Splits":
        return Splits(self.places[chosen], self.words[chosen], self.logits[chosen])


def logit(probability: ArrayLike) -> Logits:
    clipped = np.clip(np.asarray(probability, np.float64), 1e-12, 1 - 1e-12)
    return np.log(clipped / (1 - clipped))


def probability(logits: Logits) -> NDArray[np.float32]:
    return (1 / (1 + np.exp(-logits))).astype(np.float32)


def weigh(
    proposals: Proposals, symbols: Symbols, words: Words, ruled: Indexes, lowest: float
) -> Splits:
    """One logit for each proposal that could reach `lowest`, in the light of its record.

    `ruled` are the words beside which the rules found a space missing.
    """
    glued, here = proposals.logits[:, GLUED], proposals.logits[:, HERE] * PLACE_WEIGHT
    clear = np.unique(proposals.words[(glued > CLEARLY_GLUED) & (here > 0)])
    hopeful = np.minimum(glued + LARGEST_BOOST, here) >= lowest
    places, chosen = proposals.places[hopeful], proposals.words[hopeful]
    around = look_around(symbols, words, chosen, places)
    # Glue comes in clusters, while an odd word that recurs is a name.
    others = np.searchsorted(clear, around.last) - np.searchsorted(clear, around.first)
    others = np.maximum(others - np.isin(chosen, clear) * (1 + around.repeats), 0)
    marks = np.searchsorted(ruled, around.last) - np.searchsorted(ruled, around.first)
    boost = PER_GLUED_WORD * np.log1p(others) + PER_GLUED_MARK * np.log1p(marks)
    shift = np.minimum(boost + PER_ECHO * around.echoes, LARGEST_BOOST)
    shift += REPEATED * (around.repeats > 0)
    shift += (
        PER_FOREIGN_WORD * np.minimum(around.foreign, MOST_FOREIGN_WORDS) * (around.foreign > 1)
    )
    return Splits(places, chosen, np.minimum(glued[hopeful] + shift, here[hopeful]))


def breaks_a_letter_run(codes: Bytes, places: Indexes) -> Flags:
    """Laughter and drawn-out words repeat a letter; no space belongs among the repeats."""
    same = codes[places[:, None] + np.arange(-3, 3)] == codes[places, None]
    # Two words can meet in three of a letter, but not in four.
    return same[:, :4].all(axis=1) | same[:, 1:5].all(axis=1) | same[:, 2:].all(axis=1)
