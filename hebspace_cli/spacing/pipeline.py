"""The stages, in order, over one batch of texts."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hebspace_cli.spacing import edits as sources
from hebspace_cli.spacing.alphabet import Symbols, read_symbols
from hebspace_cli.spacing.edits import Edits
from hebspace_cli.spacing.filters import KeepList, suspect_splits
from hebspace_cli.spacing.lexicon_scorer import LexiconScorer
from hebspace_cli.spacing.protected import protected_places
from hebspace_cli.spacing.rules import rule_edits
from hebspace_cli.spacing.splits import Splits, breaks_a_letter_run, logit, probability, weigh
from hebspace_cli.spacing.surroundings import look_around
from hebspace_cli.spacing.texts import Bytes, Ints, Spans, Texts
from hebspace_cli.spacing.words import Indexes, Words, find_words, look_up

if TYPE_CHECKING:
    from hebspace_cli.spacing.hub_ner import HubNer
    from hebspace_cli.spacing.hub_scorer import HubScorer

# How far below and above the threshold, in logits, the first pass hands over to the char-BERT.
REVIEW_BELOW, REVIEW_ABOVE = 3.5, 3.0
LIKELY_GAP = -1.0  # the logit from which a hub model reads a word's sentence
NO_EDITS = (np.empty(0, np.int64), np.empty(0, np.float32), np.empty(0, np.uint8))


@dataclass(frozen=True)
class Pipeline:
    scorer: LexiconScorer  # for a hub model, it only chooses the words to ask about
    threshold: float
    rules: bool
    suffix_penalty: float  # the logits that a filter adds to the threshold; 0 turns it off
    name_penalty: float
    keep: KeepList
    hub: "HubScorer | None" = None
    ner: "HubNer | None" = None
    raw: bool = False

    @cached_property
    def _bar(self) -> float:
        return float(logit(self.threshold))

    def find(self, texts: Texts) -> Edits:
        symbols = read_symbols(texts)
        words = find_words(symbols.codes)
        if self.raw and self.hub:
            positions, scores = self.hub.score(texts, None)
            sure = scores >= self.threshold
            origins = np.full(sure.sum(), sources.MODEL, np.uint8)
            return Edits(positions[sure], scores[sure], origins, _word_counts(symbols, words))
        look_up(self.scorer.lexicon, words)
        places, beside = rule_edits(self.scorer.lexicon, symbols, words)
        splits = self._split_words(texts, symbols, words, beside)
        if not len(places) and not len(splits.places):  # most calls on a single sentence
            return Edits(*NO_EDITS, _word_counts(symbols, words))
        # A word that a rule cuts was two all along, so the model misread it.
        inside = (words.starts[beside] < places) & (places < words.ends[beside])
        splits = splits.where(~np.isin(splits.words, beside[inside]))
        origins = self._filter(texts, symbols, words, splits)
        if self.rules:
            splits = Splits(
                np.append(splits.places, places),
                np.append(splits.words, beside),
                np.append(splits.logits, np.full(len(places), np.inf)),
            )
            origins = np.append(origins, np.full(len(places), sources.RULE, np.uint8))
        return self._guard(symbols, words, splits, origins)

    def _split_words(self, texts: Texts, symbols: Symbols, words: Words, ruled: Indexes) -> Splits:
        """The splits that reach the threshold."""
        bar = self._bar
        lowest = LIKELY_GAP if self.hub else bar
        bounds = (lowest - REVIEW_BELOW, max(lowest, 0.0) + REVIEW_ABOVE)
        proposals = self.scorer.propose(symbols.codes, words, *bounds)
        if not len(proposals.places):
            return Splits(proposals.places, proposals.words, np.empty(0))
        splits = weigh(proposals, symbols, words, ruled, lowest)
        if self.hub:
            suspects = np.unique(splits.words[splits.logits >= lowest])
            splits = _ask_hub(self.hub, texts, symbols, words, suspects)
        splits = splits.where((splits.logits >= bar) & (self.threshold < 1))
        return splits.where(~breaks_a_letter_run(symbols.codes, splits.places))

    def _filter(self, texts: Texts, symbols: Symbols, words: Words, splits: Splits) -> Bytes:
        """Each split's source: the model, or the filter that refused it."""
        lead = splits.logits - self._bar
        suffix, name = suspect_splits(self.scorer.lexicon, symbols.codes, words, splits)
        weak = lead < self.name_penalty
        if self.ner:
            positions = symbols.positions[splits.places[weak]].astype(np.int64)
            name[weak] = self.ner.inside_entity(texts, positions)
        origins = np.full(len(lead), sources.MODEL, np.uint8)
        origins[name & weak] = sources.NER_FILTER
        origins[suffix & (lead < self.suffix_penalty)] = sources.SUFFIX_FILTER
        return origins

    def _guard(self, symbols: Symbols, words: Words, splits: Splits, origins: Bytes) -> Edits:
        """Drop what no stage may touch, and put the rest in order."""
        positions = symbols.positions[splits.places].astype(np.int64)
        allowed = positions > symbols.positions[splits.places - 1]  # not inside a ligature
        allowed &= ~protected_places(symbols)[splits.places]
        allowed &= ~look_around(symbols, words, splits.words, splits.places).backwards
        origins[self.keep.covers(symbols.codes, splits.places)] = sources.KEEP_LIST
        order = np.flatnonzero(allowed)[np.argsort(positions[allowed])]
        scores = probability(splits.logits[order])
        return Edits(positions[order], scores, origins[order], _word_counts(symbols, words))


def _word_counts(symbols: Symbols, words: Words) -> Ints:
    return np.diff(np.searchsorted(words.starts, symbols.edges))


def _ask_hub(
    hub: "HubScorer", texts: Texts, symbols: Symbols, words: Words, suspects: Indexes
) -> Splits:
    starts, ends = (symbols.positions[edge[suspects]] for edge in (words.starts, words.ends))
    positions, scores = hub.score(texts, Spans(starts.astype(np.int64), ends.astype(np.int64)))
    places = np.searchsorted(symbols.positions, positions.astype(np.int32)).astype(np.int32)
    return Splits(places, suspects[np.searchsorted(starts, positions) - 1], logit(scores))
