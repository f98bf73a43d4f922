"""Scoring gaps with a plain character model, such as the paper's."""

import numpy as np

from hebspace_cli.runtime.classifier import TokenClassifier
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.spacing.hub_text import Characters
from hebspace_cli.spacing.texts import Floats, Ints, Spans, Texts

SPACE_BEFORE = 1  # the label


class HubScorer:
    """Thread-safe."""

    def __init__(self, folder: ModelFolder, device: str = "auto", threads: int = 1) -> None:
        self._classifier = TokenClassifier(folder, device, threads)
        self.device = self._classifier.network.device

    def score(self, texts: Texts, words: Spans | None) -> tuple[Ints, Floats]:
        """Ascending byte positions between Hebrew letters, and how likely a space is at each.

        With `words`, only the gaps inside them, from the sentences that hold them. With `None`,
        every gap, from every line as it stands: the paper's system.
        """
        if words is not None and not len(words.starts):
            return np.empty(0, np.int64), np.empty(0, np.float32)
        characters = Characters.of(texts, plain=words is not None)
        gaps = characters.gaps()
        if words is None:
            starts, ends = characters.lines(gaps)
        else:
            positions = characters.positions[gaps]
            word = np.searchsorted(words.starts, positions) - 1
            gaps = gaps[(word >= 0) & (positions < words.ends[word])]
            starts, ends = characters.sentences(gaps)
        probabilities = self._classifier.classify(
            characters.text, starts, ends, gaps, sparse=words is not None
        )
        return characters.positions[gaps], probabilities[:, SPACE_BEFORE].copy()
