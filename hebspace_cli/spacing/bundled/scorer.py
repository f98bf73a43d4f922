"""The bundled kind of scorer: screen, gate, first pass, record and char-BERT."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
from msgspec import structs

from hebspace_cli.errors import HebspaceError
from hebspace_cli.lexicon.tables import FILES, Lexicon, lexicon_of, load_lexicon
from hebspace_cli.runtime.background import in_background
from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.session import import_runtime
from hebspace_cli.spacing.bundled import model
from hebspace_cli.spacing.bundled.model import Constants, Network, open_network
from hebspace_cli.spacing.bundled.perceptron import load_perceptron
from hebspace_cli.spacing.bundled.record import Record, describe_records, shifts
from hebspace_cli.spacing.bundled.screen import GLUED, HERE, Gaps, Gate, screen
from hebspace_cli.spacing.bundled.weighted_record import weigh
from hebspace_cli.spacing.bundled.windows import SLOTS, Proposals, close_calls, lay_out
from hebspace_cli.spacing.splits import Splits
from hebspace_cli.text.batch import Floats, Ints
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.words import Indexes

WINDOWS_AT_ONCE = 48  # so that the activations stay in cache
NO_PROPOSALS = Proposals(np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 2), np.float32))


@dataclass(frozen=True)
class BundledScorer:
    lexicon: Lexicon
    constants: Constants
    gate: Gate
    first_pass: Network
    record: Record | None
    char_bert: Network | None
    device: str = "cpu"

    def score(self, parsed: Parsed, ruled: Indexes, lowest: float) -> Splits:
        return self.combine(self.propose(parsed, ruled, lowest))

    def combine(self, proposals: Proposals) -> Splits:
        """One logit for each gap: the lower of the two answers."""
        places, words, logits = proposals
        if not len(places):  # most calls on a single sentence
            return Splits(places, words, np.empty(0))
        here, review = logits[:, HERE].astype(np.float32), self.constants.review
        here *= np.where(here < 0, review.unlikely_place_weight, review.place_weight)
        return Splits(places, words, np.minimum(logits[:, GLUED], here).astype(np.float64))

    def propose(
        self, parsed: Parsed, ruled: Indexes, lowest: float, margin: float = 0.0
    ) -> Proposals:
        """The likely gaps of the words whose GLUED logit could come within `margin` of `lowest`."""
        review = self.constants.review
        bounds = lowest - margin - review.below, max(lowest, 0.0) + review.above
        found = [NO_PROPOSALS]
        for gaps, shift in self._first_pass_in_context(parsed, ruled, bounds[0]):
            if self.char_bert and (gaps.logits[:, GLUED] + shift).max() > bounds[0]:
                logits = _shifted(gaps.logits, shift)
                slots = close_calls(parsed.words, gaps, logits, bounds, review.sure_place)
                _review(self.char_bert, parsed, gaps, slots)
            logits = _shifted(gaps.logits, shift)
            likely = (logits[:, HERE] > -review.sure_place) & (logits[:, GLUED] > bounds[0])
            found.append(Proposals(gaps.places, gaps.words, logits).where(likely))
        if len(found) == 1:
            return NO_PROPOSALS
        proposals = Proposals._make(map(np.concatenate, zip(*found, strict=True)))
        if (weights := self.constants.record_weights) and len(proposals.places):
            return weigh(proposals, parsed, ruled, lowest - margin, weights)
        return proposals

    def thorough(self) -> "BundledScorer":
        """Without its short cuts, for a slower model that decides among what it proposes."""
        costs = self.constants.lattice
        costs = structs.replace(
            costs, contest=costs.beam, contest_if_known=costs.beam, least_margin=-5.0
        )
        review = structs.replace(self.constants.review, below=3.5, above=4.0, sure_place=5.0)
        return replace(
            self,
            lexicon=lexicon_of(self.lexicon[: len(FILES)], costs),
            constants=structs.replace(self.constants, review=review),
            gate=Gate(),
        )

    def run_first_pass(self, parsed: Parsed) -> Iterator[Gaps]:
        """The candidate gaps, a bounded number at a time, with their logits."""
        for gaps in screen(self.lexicon, self.gate, parsed.symbols.codes, parsed.words):
            if len(gaps.ids):
                features = gaps.features[:, : self.first_pass.features]
                gaps.logits[gaps.rows >= 0] = self.first_pass(features, gaps.ids)
            yield gaps

    def _first_pass_in_context(
        self, parsed: Parsed, ruled: Indexes, lowest: float
    ) -> Iterator[tuple[Gaps, Floats]]:
        """With each gap's shift by its record, which reaches at most into the next `Gaps`."""
        earlier, codes, edges = NO_PROPOSALS, parsed.symbols.codes, parsed.symbols.edges
        for gaps, later in pairwise(chain(self.run_first_pass(parsed), [NO_PROPOSALS])):
            assert isinstance(gaps, Gaps)
            shift = np.zeros(len(gaps.places), np.float32)
            if self.record:
                hopeful = gaps.logits[:, GLUED] + self.record.largest_shift > lowest
                columns = zip(earlier, gaps[:3], later[:3], strict=True)
                around = Proposals._make(map(np.concatenate, columns))
                chosen = (np.flatnonzero(hopeful) + len(earlier.places)).astype(np.int32)
                features = describe_records(codes, edges, parsed.words, ruled, around, chosen)
                shift[hopeful] = shifts(self.record, features)
                earlier = Proposals(gaps.places, gaps.words, gaps.logits.copy())
            yield gaps, shift


def _shifted(logits: Floats, shift: Floats) -> Floats:
    logits = logits.copy()
    logits[:, GLUED] += shift
    return logits


def _review(char_bert: Network, parsed: Parsed, gaps: Gaps, slots: Ints) -> None:
    """Put the char-BERT's logits in place of the first pass's."""
    filled = (slots >= 0).sum(axis=1) if char_bert.any_slots else np.full(len(slots), SLOTS)
    for count in np.flatnonzero(np.bincount(filled)):
        some = slots[filled == count, :count]
        windows = lay_out(parsed.symbols.codes, parsed.words, gaps, some)
        windows = windows._replace(features=windows.features[..., : char_bert.features])
        reviewed = [
            char_bert(*(column[start : start + WINDOWS_AT_ONCE] for column in windows))
            for start in range(0, len(some), WINDOWS_AT_ONCE)
        ]
        gaps.logits[some[some >= 0]] = np.concatenate(reviewed)[some >= 0]


def load_scorer(folder: ModelFolder, device: str) -> BundledScorer:
    if folder.kind != "lexicon" or folder.settings.get("layout") not in (1, model.LAYOUT):
        raise HebspaceError(f"{folder.path}: made by a newer hebspace; upgrade hebspace")
    constants = folder.settings_as(Constants)
    gate, record = Gate(), None
    if constants.layout > 1:
        gate = Gate(load_perceptron(folder.file(model.GATE)), *structs.astuple(constants.gate))
        record = Record(load_perceptron(folder.file(model.RECORD)), constants.largest_shift)
    # Once it is imported, sessions open without the GIL, so a second core shortens every start.
    import_runtime()
    networks = ((model.FIRST_PASS, "cpu"), (model.CHAR_BERT, device))
    opened = in_background(lambda: [open_network(folder.file(name), on) for name, on in networks])
    lexicon = load_lexicon(folder, constants.lattice)
    first_pass, char_bert = opened()
    used = device.replace("auto", "cpu")
    return BundledScorer(lexicon, constants, gate, first_pass, record, char_bert, used)
