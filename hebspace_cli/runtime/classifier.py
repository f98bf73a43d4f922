"""An exported token classifier on text of any length."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.network import Ids, Probabilities, Row, open_network
from hebspace_cli.runtime.tokenizer import TOKENIZER, Tokenizer

Offsets = NDArray[np.int64]
# From a text, its tokens and some offsets: the token that answers for each offset, or -1.
Align = Callable[[str, Ids, Offsets], Offsets]

LONGEST_WINDOW = 2048  # attention costs the square of it, and the paper's model stops there
MARGIN = 128  # characters of context on each side of what a window answers for
TOKENIZED_AT_ONCE = 256


@dataclass(frozen=True, slots=True)
class Window:
    """The model reads `text[start:end]` and answers for `wanted[first:last]`."""

    start: int
    end: int
    first: int
    last: int


class TokenClassifier:
    """Thread-safe."""

    def __init__(
        self, folder: ModelFolder, device: str, threads: int, aligner: Callable[[Tokenizer], Align]
    ) -> None:
        self.labels: list[str] = folder.settings["labels"]
        self.network = open_network(folder, device, threads)
        self._tokenizer = Tokenizer(folder.file(TOKENIZER))
        self._align = aligner(self._tokenizer)
        self._positions = min(folder.settings["positions"], LONGEST_WINDOW)
        self._room = self._positions - len(self._tokenizer.encode([""])[0])

    def classify(
        self, text: str, starts: Offsets, ends: Offsets, wanted: Offsets, *, sparse: bool
    ) -> Probabilities:
        """Label probabilities at the ascending offsets `wanted`; zeros where there is no token.

        Each passage `text[start:end]` that holds a wanted offset is read on its own. `sparse` says
        that such passages are few as a rule.
        """
        found = np.zeros((len(wanted), len(self.labels)), np.float32)
        bounds = np.stack([starts, ends, *np.searchsorted(wanted, [starts, ends])], axis=1)
        passages = (Window(*row) for row in bounds[bounds[:, 2] < bounds[:, 3]].tolist())
        windows = chain.from_iterable(_cut(passage, self._room, wanted) for passage in passages)

        def rows() -> Iterator[tuple[tuple[Offsets, Offsets], Row]]:
            for window, ids in self._encode(text, windows, wanted):
                offsets = wanted[window.first : window.last] - window.start
                tokens = self._align(text[window.start : window.end], ids, offsets)
                known = np.flatnonzero(tokens >= 0)
                if len(known):
                    yield (window.first + known, tokens[known]), Row(ids)

        for (indexes, tokens), probabilities in self.network.run(rows(), sparse=sparse):
            found[indexes] = probabilities[tokens]
        return found

    def _encode(
        self, text: str, windows: Iterable[Window], wanted: Offsets
    ) -> Iterator[tuple[Window, Ids]]:
        windows = iter(windows)
        while some := list(islice(windows, TOKENIZED_AT_ONCE)):
            rows = self._tokenizer.encode([text[w.start : w.end] for w in some])
            for window, ids in zip(some, rows, strict=True):
                if len(ids) <= self._positions:
                    yield window, ids
                elif (size := window.end - window.start) > 1:
                    # One character can be several tokens: an ellipsis is three.
                    yield from self._encode(text, _cut(window, size * 2 // 3, wanted), wanted)


def _cut(whole: Window, size: int, wanted: Offsets) -> Iterator[Window]:
    """Overlapping windows of `size` characters, each offset answered for by exactly one.

    The seams depend on the passage alone, not on which offsets are wanted.
    """
    if whole.end - whole.start <= size:
        yield whole
        return
    margin = min(MARGIN, size // 4)
    step = size - 2 * margin
    for core in range(whole.start, whole.end, step):
        inside = np.searchsorted(wanted, [core, core + step])
        first, last = np.clip(inside, whole.first, whole.last).tolist()
        if first < last:
            start = min(max(core - margin, whole.start), whole.end - size)
            yield Window(start, start + size, first, last)
