"""Scoring gaps with a plain character model, such as the paper's."""

from dataclasses import dataclass

import numpy as np

from hebspace_cli.runtime.classifier import TokenClassifier
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.spacing.bundled.screen import GLUED, HERE
from hebspace_cli.spacing.bundled.windows import Proposals
from hebspace_cli.spacing.hub.alignment import Letters
from hebspace_cli.spacing.hub.characters import Characters
from hebspace_cli.spacing.splits import Scorer, Splits, logit, sigmoid
from hebspace_cli.text.batch import Floats, Ints, Spans, Texts
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.words import Indexes

SPACE_BEFORE = 1  # the label
LIKELY_GAP = -3.5  # the logit from which a hub model reads a word's sentence


class GapModel:
    """Thread-safe."""

    def __init__(self, folder: ModelFolder, device: str = "auto", threads: int = 1) -> None:
        self._classifier = TokenClassifier(folder, device, threads, Letters)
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


@dataclass(frozen=True)
class HubScorer:
    """With no `screen` it is the paper's system: the model reads every line.

    With one, the model reads only the sentences in which the screen suspects a word.
    """

    model: GapModel
    screen: Scorer | None

    @property
    def device(self) -> str:
        return self.model.device

    def score(self, parsed: Parsed, ruled: Indexes, lowest: float) -> Splits:
        suspects = _suspects(self.screen, parsed, ruled) if self.screen else None
        positions, scores = self.model.score(parsed.texts, suspects)
        places = parsed.places(positions)
        words = np.searchsorted(parsed.words.starts, places, side="right") - 1
        return Splits(places, words.astype(np.int32), logit(scores))

    def propose(self, parsed: Parsed, ruled: Indexes, lowest: float, margin: float) -> Proposals:
        """For a judge. The model scores gaps one by one, so a word is glued if any gap is real."""
        places, words, logits = self.score(parsed, ruled, lowest)
        _, word = np.unique(words, return_inverse=True)
        glued = -np.expm1(-np.bincount(word, np.logaddexp(0, logits)))[word]
        both = np.empty((len(places), 2))
        both[:, GLUED], both[:, HERE] = logit(glued), logit(sigmoid(logits) / glued)
        return Proposals(places, words, both).where(logits > lowest - 2 * margin)

    def combine(self, proposals: Proposals) -> Splits:
        places, words, logits = proposals
        return Splits(places, words, logit(sigmoid(logits).prod(axis=1)))

    def remembering(self) -> Scorer:
        return _Remembering(self.model, self.screen, [])


@dataclass(frozen=True)
class _Remembering(HubScorer):
    found: list[Splits]  # they do not depend on the threshold

    def score(self, parsed: Parsed, ruled: Indexes, lowest: float) -> Splits:
        if not self.found:
            self.found.append(super().score(parsed, ruled, lowest))
        return self.found[0]


def _suspects(screen: Scorer, parsed: Parsed, ruled: Indexes) -> Spans:
    likely = screen.score(parsed, ruled, LIKELY_GAP)
    suspects = np.unique(likely.words[likely.logits >= LIKELY_GAP])
    starts, ends = parsed.words.starts[suspects], parsed.words.ends[suspects]
    return Spans(parsed.positions(starts), parsed.positions(ends))
