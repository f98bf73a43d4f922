"""The record stage of a layout 1 folder, whose networks were calibrated with these weights."""

import numpy as np
from msgspec import Struct

from hebspace_cli.spacing.bundled.context import look_around
from hebspace_cli.spacing.bundled.screen import GLUED, HERE
from hebspace_cli.spacing.bundled.windows import Proposals
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.words import Indexes


class RecordWeights(Struct, frozen=True):
    """Shifts of a word's logit. The defaults are those of a folder that stores none."""

    clearly_glued: float = 5.0
    per_glued_word: float = 0.8  # these two times the log of one more than their number
    per_glued_mark: float = 0.5
    per_echo: float = 1.0
    repeated: float = -1.0
    per_foreign_word: float = -2.5
    most_foreign_words: int = 6
    largest_boost: float = 3.0


def weigh(
    proposals: Proposals, parsed: Parsed, ruled: Indexes, lowest: float, weights: RecordWeights
) -> Proposals:
    """The proposals whose GLUED logit could reach `lowest`, with that logit shifted."""
    glued, here = proposals.logits[:, GLUED], proposals.logits[:, HERE]
    clear = np.unique(proposals.words[(glued > weights.clearly_glued) & (here > 0)])
    places, chosen, logits = proposals.where(glued + weights.largest_boost >= lowest)
    around = look_around(parsed.symbols, parsed.words, chosen, places)
    # Glue comes in clusters, while an odd word that recurs is a name.
    others = np.searchsorted(clear, around.last) - np.searchsorted(clear, around.first)
    others = np.maximum(others - np.isin(chosen, clear) * (1 + around.repeats), 0)
    marks = np.searchsorted(ruled, around.last) - np.searchsorted(ruled, around.first)
    boost = weights.per_glued_word * np.log1p(others) + weights.per_glued_mark * np.log1p(marks)
    shift = np.minimum(boost + weights.per_echo * around.echoes, weights.largest_boost)
    shift += weights.repeated * (around.repeats > 0)
    foreign = np.minimum(around.foreign, weights.most_foreign_words) * (around.foreign > 1)
    shifted = logits[:, GLUED] + (shift + weights.per_foreign_word * foreign)
    return Proposals(places, chosen, np.stack([shifted, logits[:, HERE]], axis=1))
