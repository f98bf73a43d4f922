"""Asking an NER model whether a proposed split falls inside a name."""

import re

import numpy as np

from hebspace_cli.runtime.classifier import TokenClassifier
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.spacing.hub.alignment import WordStarts
from hebspace_cli.spacing.hub.characters import Characters
from hebspace_cli.text.batch import Flags, Ints, Texts

# Dates, amounts and titles are made of ordinary words, which get glued like any others.
NOT_A_NAME = re.compile(
    r"O|(\w[-_])?(DATE|TIME|TIMEX|MONEY|PERCENT|QUANTITY|CARDINAL|ORDINAL|TTL)", re.IGNORECASE
)


class HubNer:
    """Thread-safe."""

    def __init__(self, folder: ModelFolder, device: str = "auto", threads: int = 1) -> None:
        self._classifier = TokenClassifier(folder, device, threads, WordStarts)
        self._names = [not NOT_A_NAME.fullmatch(label) for label in self._classifier.labels]

    def inside_entity(self, texts: Texts, positions: Ints) -> Flags:
        """For ascending byte positions. Only the sentences that hold them are read."""
        if not len(positions):
            return np.zeros(0, np.bool_)
        characters = Characters.of(texts, plain=True)
        wanted = np.searchsorted(characters.positions, positions)
        starts, ends = characters.sentences(wanted)
        found = self._classifier.classify(characters.text, starts, ends, wanted, sparse=True)
        return found[:, self._names].sum(axis=1) > 0.5
