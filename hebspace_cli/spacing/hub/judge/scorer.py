"""A scorer whose close calls a masked language model decides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from hebspace_cli.spacing.bundled.screen import GLUED, HERE
from hebspace_cli.spacing.bundled.windows import Proposals
from hebspace_cli.spacing.hub.judge.calls import MARGIN, Call, close_calls
from hebspace_cli.spacing.hub.judge.masked_lm import STAGES, Evidence, Readings
from hebspace_cli.spacing.splits import Logits, Scorer, Splits, logit, sigmoid
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.words import Indexes

CLOSE = 4.5  # the lead, in logits, below which the judge is asked
# A judge prefers any two common words to a rare one, so only a share of its case for a split
# counts: the less, the more the threshold fears a wrong split.
THRESHOLDS, SPLITTING_SHARES = (0.5, 1.0), (0.5, 0.1)


class Proposer(Protocol):
    """A scorer that says apart whether a word is glued, and where."""

    def propose(self, parsed: Parsed, ruled: Indexes, lowest: float, margin: float) -> Proposals:
        """The likely gaps of the words whose GLUED logit could reach `lowest - margin`."""

    def combine(self, proposals: Proposals) -> Splits: ...


class Weights(NamedTuple):
    """What a reading gains, in the proposer's logits, for each unit of its `Evidence`."""

    log_probability: float
    tokens: float
    neighbours: float


@dataclass(frozen=True)
class JudgedScorer:
    proposer: Proposer
    read: Callable[[Sequence[Readings], int], list[Evidence]]
    device: str
    weights: Weights

    def score(self, parsed: Parsed, ruled: Indexes, lowest: float) -> Splits:
        proposals, calls = self.calls(parsed, ruled, lowest)
        gains = [np.zeros(len(call.readings)) for call in calls]
        for stage in STAGES:  # most calls are settled before the second
            close = [n for n, call in enumerate(calls) if _lead(call, gains[n], lowest) < CLOSE]
            found = self.read([calls[n].readings for n in close], stage)
            for n, evidence in zip(close, found, strict=True):
                gains[n] += (evidence * self.weights).sum(axis=1)
        logits = proposals.logits.astype(np.float64)
        share = float(np.interp(sigmoid(lowest), THRESHOLDS, SPLITTING_SHARES))
        for call, gain in zip(calls, gains, strict=True):
            if gain.any():
                _decide(call, gain, share, logits[call.gaps])
        return self.proposer.combine(proposals._replace(logits=logits))

    def calls(self, parsed: Parsed, ruled: Indexes, lowest: float) -> tuple[Proposals, list[Call]]:
        proposals = self.proposer.propose(parsed, ruled, lowest, MARGIN)
        if not len(proposals.places):
            return proposals, []
        splits = self.proposer.combine(proposals)
        return proposals, close_calls(parsed, proposals, splits.places[splits.logits > 0], lowest)

    def remembering(self) -> Scorer:
        known: dict[int, dict[Readings, Evidence]] = {stage: {} for stage in STAGES}

        def read(calls: Sequence[Readings], stage: int) -> list[Evidence]:
            new = [call for call in dict.fromkeys(calls) if call not in known[stage]]
            known[stage].update(zip(new, self.read(new, stage), strict=True))
            return [known[stage][call] for call in calls]

        return replace(self, read=read)


def _lead(call: Call, gains: Logits, bar: float) -> float:
    """How far the best reading is ahead. Splitting a word has the threshold to pass."""
    odds = call.priors + gains
    odds[-1] += bar * call.whole
    second, best = np.sort(odds)[-2:]
    return best - second


def _decide(call: Call, gains: Logits, splitting_share: float, logits: Logits) -> None:
    """Bayes' rule over the readings, written into the logits of the call's gaps."""
    split = slice(len(call.cuts) - call.whole)
    cuts, priors, odds = call.cuts[split], call.priors[split], (call.priors + gains)[split]
    total = np.logaddexp.reduce(odds)
    disputed = cuts.any(axis=0) & ~cuts.all(axis=0)
    shares = np.exp(odds - total)[:, None] * cuts
    logits[disputed, HERE] = logit(shares.sum(axis=0))[disputed]
    if call.whole:
        shift = total - np.logaddexp.reduce(priors) - gains[-1]
        logits[:, GLUED] += min(shift, shift * splitting_share)
        logits[cuts.all(axis=0), HERE] += max(shift, 0.0)
