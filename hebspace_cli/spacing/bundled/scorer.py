"""The bundled kind of scorer: the screen, a first pass, a char-BERT for close calls, the record."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hebspace_cli.errors import HebspaceError
from hebspace_cli.lexicon.tables import Lexicon, load_lexicon
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.session import open_session
from hebspace_cli.spacing.bundled.record import RecordWeights, weigh
from hebspace_cli.spacing.bundled.screen import screen
from hebspace_cli.spacing.bundled.windows import (
    GLUED,
    HERE,
    SURE_PLACE,
    Proposals,
    close_calls,
    lay_out,
)
from hebspace_cli.spacing.splits import Splits
from hebspace_cli.text.batch import Floats
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.words import Indexes

Network = Callable[..., Floats]
LAYOUT = 1  # of the lexicon and the evidence; a stored model reads wrongly if either changes
FIRST_PASS, CHAR_BERT = "first-pass.onnx", "char-bert.onnx"
WINDOWS_AT_ONCE = 32  # so that the activations stay in cache


@dataclass(frozen=True)
class Review:
    """The defaults are those of a folder that stores none."""

    # How far below and above the threshold, in logits, the first pass hands over to the char-BERT.
    below: float = 3.5
    above: float = 3.0
    # Once a word is glued for sure, its likeliest seam is worth cutting: 0.7 passes for 0.98.
    place_weight: float = 5.0


@dataclass(frozen=True)
class BundledScorer:
    lexicon: Lexicon
    first_pass: Network
    char_bert: Network | None
    review: Review
    record: RecordWeights
    device: str = "cpu"

    def score(self, parsed: Parsed, ruled: Indexes, lowest: float) -> Splits:
        return self.combine(self.propose(parsed, ruled, lowest))

    def combine(self, proposals: Proposals) -> Splits:
        """One logit for each gap: the lower of the two answers."""
        places, words, logits = proposals
        here = logits[:, HERE].astype(np.float32) * self.review.place_weight
        return Splits(places, words, np.minimum(logits[:, GLUED], here))

    def propose(self, parsed: Parsed, ruled: Indexes, lowest: float) -> Proposals:
        """The likely gaps of the words whose GLUED logit could reach `lowest`."""
        bounds = lowest - self.review.below, max(lowest, 0.0) + self.review.above
        proposals = self.run_networks(parsed, *bounds)
        if not len(proposals.places):  # most calls on a single sentence
            return proposals
        return weigh(proposals, parsed, ruled, lowest, self.record)

    def run_networks(self, parsed: Parsed, lowest: float, highest: float) -> Proposals:
        """Score the likely gaps. The char-BERT reviews words whose logit lies within the bounds."""
        codes, words = parsed.symbols.codes, parsed.words
        found = [Proposals(np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 2), "f4"))]
        for gaps in screen(self.lexicon, codes, words):
            logits = self.first_pass(gaps.features, gaps.ids)
            if self.char_bert and logits[:, GLUED].max() > lowest:
                slots = close_calls(words, gaps, logits, lowest, highest)
                windows = lay_out(codes, words, gaps, logits, slots)
                for start in range(0, len(slots), WINDOWS_AT_ONCE):
                    some = slice(start, start + WINDOWS_AT_ONCE)
                    reviewed = self.char_bert(*(column[some] for column in windows))
                    logits[slots[some][slots[some] >= 0]] = reviewed[slots[some] >= 0]
            likely = (logits[:, HERE] > -SURE_PLACE) & (logits[:, GLUED] > lowest)
            found.append(Proposals(gaps.places, gaps.words, logits).where(likely))
        return Proposals._make(map(np.concatenate, zip(*found, strict=True)))


def load_scorer(folder: ModelFolder, device: str) -> BundledScorer:
    if folder.kind != "lexicon" or folder.settings.get("layout") != LAYOUT:
        raise HebspaceError(f"{folder.path}: made by a newer hebspace; upgrade hebspace")
    return BundledScorer(
        load_lexicon(folder),
        _network(open_session(folder.file(FIRST_PASS))),
        _network(open_session(folder.file(CHAR_BERT), device=device)),
        Review(),
        RecordWeights(),
        device.replace("auto", "cpu"),
    )


def _network(session: Any) -> Network:
    names = [each.name for each in session.get_inputs()]

    def run(*inputs: np.ndarray) -> Floats:
        rows = len(inputs[0])
        if rows == 1:
            # A lone row takes another matrix routine, whose last bits differ.
            inputs = tuple(np.repeat(row, 2, axis=0) for row in inputs)
        return session.run(None, dict(zip(names, inputs, strict=True)))[0][:rows]

    return run
