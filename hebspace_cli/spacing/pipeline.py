"""The stages, in order, over one batch of texts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hebspace_cli.edits import NO_RULE, RULE, Edits
from hebspace_cli.lexicon.probes import look_up
from hebspace_cli.lexicon.tables import Lexicon
from hebspace_cli.spacing.bundled.scorer import BundledScorer
from hebspace_cli.spacing.filters import Filters
from hebspace_cli.spacing.guards import Guards
from hebspace_cli.spacing.rules import NAMES, RuleEdits, Rules
from hebspace_cli.spacing.rules.brackets import QUOTATION
from hebspace_cli.spacing.splits import Scorer, Splits, logit, sigmoid
from hebspace_cli.text.batch import Bytes, Flags, Floats, Ints, Texts
from hebspace_cli.text.parsed import Parsed, parse
from hebspace_cli.text.words import Indexes


class Candidates(NamedTuple):
    """Edits on their way through the stages, placed by symbol."""

    places: Indexes
    words: Indexes  # a Hebrew word in or near which each lies
    marks: Indexes  # negative for the edits of a tidying move, which stand or fall together
    scores: Floats
    sources: Bytes
    rules: Bytes
    removes: Flags

    @classmethod
    def by_rule(
        cls, places: Indexes, words: Indexes, marks: Indexes, rules: Bytes, removes: Flags
    ) -> "Candidates":
        scores, sources = np.ones(len(places), np.float32), np.full(len(places), RULE, np.uint8)
        return cls(places, words, marks, scores, sources, rules, removes)

    def where(self, chosen: Flags | Ints) -> "Candidates":
        return Candidates._make([column[chosen] for column in self])

    def merged(self, other: "Candidates") -> "Candidates":
        """Both in order. Where both have an edit, this one's is kept."""
        both = Candidates._make([np.concatenate((self[i], other[i])) for i in range(len(self))])
        return both.where(np.unique(both.places, return_index=True)[1])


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
        ruled = self._apply_rules(parsed)
        splits = self._split_words(parsed, ruled)
        found = self._filter(parsed, splits)
        found = self._add_rules(found, ruled)
        found = self._tidy(parsed, found)
        found = self._guard(parsed, found)
        return self._edits(parsed, found)

    @property
    def is_light(self) -> bool:
        """Whether it runs small networks alone, on the threads that call it."""
        bundled = isinstance(self.scorer, BundledScorer) and self.scorer.device == "cpu"
        return bundled and not self.filters.inside_entity

    @cached_property
    def _bar(self) -> float:
        return float(logit(self.threshold))

    def _apply_rules(self, parsed: Parsed) -> RuleEdits:
        return self.rules.find(self.lexicon, parsed) if self.rules else RuleEdits.none()

    def _split_words(self, parsed: Parsed, ruled: RuleEdits) -> Splits:
        """The model's splits that reach the threshold."""
        splits = self.scorer.score(parsed, ruled.words, self._bar)
        if not len(splits.places):
            return splits
        kept = (splits.logits >= self._bar) & (self.threshold < 1)
        # A word that a rule cuts was two all along, so the model misread it.
        cut = ruled.words[ruled.rules == QUOTATION]
        return splits.where(kept & ~np.isin(splits.words, cut) if len(cut) else kept)

    def _filter(self, parsed: Parsed, splits: Splits) -> Candidates:
        places, words, logits = splits
        sources = self.filters.sources(self.lexicon, parsed, splits, self._bar)
        rules, removes = np.full(len(places), NO_RULE, np.uint8), np.zeros(len(places), np.bool_)
        scores = sigmoid(logits).astype(np.float32)
        return Candidates(places, words, places, scores, sources, rules, removes)

    def _add_rules(self, found: Candidates, ruled: RuleEdits) -> Candidates:
        if not self.rules or not len(ruled.places):
            return found
        places, words, rules = self.rules.chosen(ruled)
        removes = np.zeros(len(places), np.bool_)
        return Candidates.by_rule(places, words, places, rules, removes).merged(found)

    def _tidy(self, parsed: Parsed, found: Candidates) -> Candidates:
        if not (self.rules and self.rules.tidy):
            return found
        places, marks, rules, removes = self.rules.moves(self.lexicon, parsed)
        words = np.searchsorted(parsed.words.starts[1:], places, "right").astype(np.int32)
        return Candidates.by_rule(places, words, -marks, rules, removes).merged(found)

    def _guard(self, parsed: Parsed, found: Candidates) -> Candidates:
        """Mark what the keep list refuses, and drop what no stage may touch."""
        if not len(found.places):  # most calls on a single sentence
            return found
        self.filters.keep.refuse(parsed.symbols.codes, found.places, found.sources)
        if not self.guards:
            return found
        barred = self.guards.forbid(self.lexicon, parsed, found.places, found.words, found.removes)
        if self.rules and self.rules.tidy:
            # Half a move would glue two words, or leave a space on both sides of a mark.
            undone = found.marks[(barred | (found.sources != RULE)) & (found.marks < 0)]
            barred |= np.isin(found.marks, undone)
        return found.where(~barred) if barred.any() else found

    def _edits(self, parsed: Parsed, found: Candidates) -> Edits:
        places, _, _, scores, sources, rules, removes = found
        positions, words = parsed.positions(places), parsed.word_counts()
        return Edits(positions, scores, sources, rules, removes, words, NAMES)
