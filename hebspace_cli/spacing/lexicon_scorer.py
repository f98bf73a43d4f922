"""The bundled kind of scorer: the screen, a cheap first pass, and a char-BERT for close calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.session import open_session
from hebspace_cli.spacing.lexicon import Lexicon, load_lexicon
from hebspace_cli.spacing.screen import screen
from hebspace_cli.spacing.texts import Bytes, Floats
from hebspace_cli.spacing.windows import GLUED, HERE, SURE_PLACE, close_calls, lay_out
from hebspace_cli.spacing.words import Indexes, Words

Network = Callable[..., Floats]
LAYOUT = 1  # of the lexicon and the evidence; a stored model reads wrongly if either changes
FIRST_PASS, CHAR_BERT = "first-pass.onnx", "char-bert.onnx"
WINDOWS_AT_ONCE = 32  # so that the activations stay in cache


class Proposals(NamedTuple):
    places: Indexes  # ascending symbols that a space might go before
    words: Indexes
    logits: Floats  # [proposals, 2]


@dataclass(frozen=True)
class LexiconScorer:
    lexicon: Lexicon
    first_pass: Network
    char_bert: Network | None

    def propose(self, codes: Bytes, words: Words, lowest: float, highest: float) -> Proposals:
        """Score the likely gaps. The char-BERT reviews words whose logit lies within the bounds."""
        found = [Proposals(np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 2), "f4"))]
        for gaps in screen(self.lexicon, codes, words):
            logits = self.first_pass(numbers=gaps.numbers, ids=gaps.ids)
            if self.char_bert and logits[:, GLUED].max() > lowest:
                slots = close_calls(words, gaps, logits, lowest, highest)
                windows = lay_out(codes, words, gaps, logits, slots)
                for start in range(0, len(slots), WINDOWS_AT_ONCE):
                    some = slice(start, start + WINDOWS_AT_ONCE)
                    reviewed = self.char_bert(**{k: v[some] for k, v in windows._asdict().items()})
                    logits[slots[some][slots[some] >= 0]] = reviewed[slots[some] >= 0]
            likely = (logits[:, HERE] > -SURE_PLACE) & (logits[:, GLUED] > lowest)
            found.append(Proposals(gaps.places[likely], gaps.words[likely], logits[likely]))
        return Proposals._make(map(np.concatenate, zip(*found, strict=True)))


def load_scorer(folder: ModelFolder, device: str) -> LexiconScorer:
    if folder.kind != "lexicon" or folder.settings.get("layout") != LAYOUT:
        raise HebspaceError(f"{folder.path}: made by a newer hebspace; upgrade hebspace")
    first_pass = _network(open_session(folder.file(FIRST_PASS)))
    char_bert = _network(open_session(folder.file(CHAR_BERT), device=device))
    return LexiconScorer(load_lexicon(folder), first_pass, char_bert)


def _network(session: Any) -> Network:
    def run(**inputs: np.ndarray) -> Floats:
        rows = len(inputs["ids"])
        if rows == 1:
            # A lone row takes another matrix routine, whose last bits differ.
            inputs = {name: np.repeat(row, 2, axis=0) for name, row in inputs.items()}
        return session.run(None, inputs)[0][:rows]

    return run
