"""The stages, in order, over one batch of texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hebspace_cli.edits import NO_RULE, RULE, Edits
from hebspace_cli.lexicon.tables import Lexicon, look_up
from hebspace_cli.spacing.filters import Filters
from hebspace_cli.spacing.guards import Guards
from hebspace_cli.spacing.rules import RuleEdits, Rules
from hebspace_cli.spacing.splits import Scorer, Splits, logit, sigmoid
from hebspace_cli.text.batch import Bytes, Texts
from hebspace_cli.text.parsed import Parsed, parse


@dataclass(frozen=True)
class Pipeline:
    lexicon: Lexicon
    rules: Rules | None  # a raw hub model runs without rules and guards
    scorer: Scorer
    threshold: float
    filters: Filters
    guards: Guards | None

    def find(self, texts: Texts) -> Edits:
        parsed = parse(texts)
        look_up(self.lexicon, parsed.words)
        ruled = self.rules.find(self.lexicon, parsed) if self.rules else RuleEdits.none()
        splits = self._split_words(parsed, ruled)
        sources = self.filters.sources(self.lexicon, parsed, splits, self._bar)
        return self._guard(
            parsed, self.rules.chosen(ruled) if self.rules else ruled, splits, sources
        )

    @cached_property
    def _bar(self) -> float:
        return float(logit(self.threshold))

    def _split_words(self, parsed: Parsed, ruled: RuleEdits) -> Splits:
        """The model's splits that reach the threshold."""
        splits = self.scorer.score(parsed, ruled.words, self._bar)
        if not len(splits.places):
            return splits
        # A word that a rule cuts was two all along, so the model misread it.
        starts, ends = parsed.words.starts[ruled.words], parsed.words.ends[ruled.words]
        misread = np.isin(
            splits.words, ruled.words[(starts < ruled.places) & (ruled.places < ends)]
        )
        return splits.where((splits.logits >= self._bar) & (self.threshold < 1) & ~misread)

    def _guard(self, parsed: Parsed, ruled: RuleEdits, splits: Splits, sources: Bytes) -> Edits:
        """Drop what no stage may touch, and put the rest in order."""
        places, words = np.append(splits.places, ruled.places), np.append(splits.words, ruled.words)
        edits = Edits(
            parsed.positions(places),
            np.append(sigmoid(splits.logits), np.ones(len(ruled.places))).astype(np.float32),
            np.append(sources, np.full(len(ruled.places), RULE, np.uint8)),
            np.append(np.full(len(sources), NO_RULE, np.uint8), ruled.rules),
            np.zeros(len(places), np.bool_),
            parsed.word_counts(),
            Rules.NAMES,
        )
        if not len(places):  # most calls on a single sentence
            return edits
        self.filters.keep.refuse(parsed.symbols.codes, places, edits.sources)
        order = np.argsort(places)
        if self.guards:
            order = order[~self.guards.forbid(parsed, places[order], words[order])]
        return edits.where(order)
