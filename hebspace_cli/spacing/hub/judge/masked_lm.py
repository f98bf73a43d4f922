"""How well a masked language model likes each of a few readings of one passage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.network import CANDIDATES, PREDICTED, Ids, Row, open_network
from hebspace_cli.runtime.tokenizer import TOKENIZER, Tokenizer, shared_start

Readings = tuple[str, ...]  # the same passage with other spaces; at most CANDIDATES
# [reading, 3]: the log-probability of its own tokens, their number, and that of the two beside them
Evidence = NDArray[np.float64]
OWN, COUNT, NEIGHBOURS = range(3)
STAGES = OWN, NEIGHBOURS


@dataclass(frozen=True)
class Stored:
    """What is read here of a folder's settings."""

    mask: int
    positions: int


class Cloze(NamedTuple):
    """A question to the model: what stands at this masked place?"""

    ids: tuple[int, ...]
    place: int


class MaskedLm:
    """Thread-safe."""

    def __init__(self, folder: ModelFolder, device: str, threads: int) -> None:
        self._network = open_network(folder, device, threads)
        self.device = self._network.device
        self._tokenizer = Tokenizer(folder.file(TOKENIZER))
        stored = folder.settings_as(Stored)
        self._mask, self._positions = stored.mask, stored.positions
        predicted = np.load(folder.file(PREDICTED)).tolist()
        self.outputs = {token: index for index, token in enumerate(predicted)}

    def read(self, calls: Sequence[Readings], column: int) -> list[Evidence]:
        """One of the STAGES of the evidence, with zeros for the other."""
        # Menus and footers recur, with their context.
        found = {readings: np.zeros((len(readings), 3)) for readings in calls}
        distinct, terms = list(found), []
        for (call, askers), guesses in self._network.run(self._rows(distinct, column), sparse=True):
            for reading, guess in zip(askers, guesses.tolist(), strict=False):
                terms.append((call, reading, guess))
        for call, reading, guess in sorted(terms):  # a sum's last bits depend on its order
            found[distinct[call]][reading, column] += guess
            found[distinct[call]][reading, COUNT] += column == OWN
        return [found[readings] for readings in calls]

    def _rows(
        self, calls: Sequence[Readings], column: int
    ) -> Iterator[tuple[tuple[int, Ids], Row]]:
        for call, readings in enumerate(calls):
            # Readings of one length begin with the same question.
            askers: dict[Cloze, dict[int, int]] = defaultdict(dict)
            for reading, cloze, token in self.clozes(readings, column):
                askers[cloze][reading] = self.outputs[token]
            for cloze, asked in askers.items():
                candidates = [*asked.values(), *[0] * (CANDIDATES - len(asked))]
                yield (call, list(asked)), Row(cloze.ids, cloze.place, candidates)

    def clozes(self, readings: Readings, column: int) -> Iterator[tuple[int, Cloze, int]]:
        """Each reading's questions, with the token that it gives as the answer.

        The tokens in which the readings differ are masked, then revealed from first to last. The
        token on each side of them is masked alone.
        """
        rows = self._tokenizer.encode(readings)
        before, after = _shared_ends(rows)
        # A small model gets less context, from between its opening and closing tokens.
        excess = max(0, max(map(len, rows)) - self._positions)
        left = min(before - 1, max(excess // 2, excess - (after - 1)))
        right = excess - left
        if right > after - 1:
            return
        for reading, row in enumerate(rows):
            ids = (row[0], *row[1 + left : len(row) - 1 - right], row[-1])
            start, end = before - left, len(row) - after - left
            own = [(place, end) for place in range(start, end)]
            for place, stop in own if column == OWN else [(start - 1, start), (end, end + 1)]:
                if 0 < place < len(ids) - 1 and ids[place] in self.outputs:
                    masked = (*ids[:place], *[self._mask] * (stop - place), *ids[stop:])
                    yield reading, Cloze(masked, place), ids[place]


def _shared_ends(rows: Sequence[Ids]) -> tuple[int, int]:
    """How many tokens the rows share at each end, leaving each row one of its own at least."""
    shortest = min(map(len, rows))
    before = min(shared_start(*rows), shortest - 2)
    after = min(shared_start(*(row[::-1] for row in rows)), shortest - before - 1)
    return max(before, 1), max(after, 1)
