"""An exported token classifier on text of any length, aligned by character offsets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from hebspace_cli.runtime.folder import ModelFolder
from hebspace_cli.runtime.network import Ids, Probabilities, open_network

Offsets = NDArray[np.int64]

TOKENIZER = "tokenizer.json"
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

    def __init__(self, folder: ModelFolder, device: str, threads: int) -> None:
        self.labels: list[str] = folder.settings["labels"]
        self.network = open_network(folder, device, threads)
        self._tokenizer = Tokenizer.from_file(str(folder.file(TOKENIZER)))
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" in the corpus is only text
        self._positions = min(folder.settings["positions"], LONGEST_WINDOW)

    def classify(
        self,
        text: str,
        starts: Offsets,
        ends: Offsets,
        wanted: Offsets,
        *,
        sparse: bool,
        by_word: bool = False,
    ) -> Probabilities:
        """Label probabilities at the ascending offsets `wanted`; zeros where there is no token.

        Each passage `text[start:end]` that holds a wanted offset is read on its own. `by_word`
        takes the first token of the word instead, which is the one that NER models learn. `sparse`
        says that such passages are few as a rule.
        """
        found = np.zeros((len(wanted), len(self.labels)), np.float32)
        size = self._positions - self._tokenizer.num_special_tokens_to_add(False)
        bounds = np.stack([starts, ends, *np.searchsorted(wanted, [starts, ends])], axis=1)
        passages = (Window(*row) for row in bounds[bounds[:, 2] < bounds[:, 3]].tolist())
        windows = chain.from_iterable(_cut(passage, size, wanted) for passage in passages)

        def rows() -> Iterator[tuple[tuple[Offsets, Offsets], Ids]]:
            for window, encoding in self._encode(text, windows, wanted):
                tokens = _tokens_at(encoding, wanted[window.first : window.last] - window.start)
                known = np.flatnonzero(tokens >= 0)
                if len(known):
                    chosen = _word_starts(encoding, tokens[known]) if by_word else tokens[known]
                    yield (window.first + known, chosen), encoding.ids

        for (indexes, tokens), probabilities in self.network.run(rows(), sparse=sparse):
            found[indexes] = probabilities[tokens]
        return found

    def _encode(
        self, text: str, windows: Iterable[Window], wanted: Offsets
    ) -> Iterator[tuple[Window, Any]]:
        windows = iter(windows)
        while some := list(islice(windows, TOKENIZED_AT_ONCE)):
            encodings = self._tokenizer.encode_batch([text[w.start : w.end] for w in some])
            for window, encoding in zip(some, encodings, strict=True):
                if len(encoding) <= self._positions:
                    yield window, encoding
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


def _tokens_at(encoding: Any, offsets: Offsets) -> Offsets:
    """The first token that covers each character, or -1."""
    spans = np.fromiter(chain.from_iterable(encoding.offsets), np.int64, 2 * len(encoding))
    if not len(spans):
        return np.full(len(offsets), -1)
    ends = np.maximum.accumulate(spans[1::2])  # special tokens claim (0, 0)
    tokens = np.searchsorted(ends, offsets, side="right")
    covered = (tokens < len(ends)) & (spans[::2].take(tokens, mode="clip") <= offsets)
    return np.where(covered, tokens, -1)


def _word_starts(encoding: Any, tokens: Offsets) -> Offsets:
    words = map(encoding.token_to_word, tokens.tolist())
    return np.array([encoding.word_to_tokens(word)[0] for word in words])
