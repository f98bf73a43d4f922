"""Splits inside words, and the protocol of the models that propose them."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hebspace_cli.text.batch import Flags
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.words import Indexes

Logits = NDArray[np.float64]


class Splits(NamedTuple):
    places: Indexes  # ascending symbols that a space might go before
    words: Indexes
    logits: Logits

    def where(self, chosen: Flags) -> "Splits":
        return Splits(self.places[chosen], self.words[chosen], self.logits[chosen])


class Scorer(Protocol):
    """A model of the gaps inside words. It is thread-safe."""

    @property
    def device(self) -> str: ...

    def score(self, parsed: Parsed, ruled: Indexes, lowest: float) -> Splits:
        """The splits whose logit could reach `lowest`, and perhaps others.

        `ruled` are the words, ascending, beside which a rule found a space missing.
        """


def logit(probability: ArrayLike) -> Logits:
    clipped = np.clip(np.asarray(probability, np.float64), 1e-12, 1 - 1e-12)
    return np.log(clipped / (1 - clipped))


def sigmoid(logits: ArrayLike) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-np.asarray(logits, np.float64)))
