"""A batch as every stage sees it."""

from typing import NamedTuple

import numpy as np

from hebspace_cli.text.batch import Ints, Texts
from hebspace_cli.text.symbols import Symbols, read_symbols
from hebspace_cli.text.words import Indexes, Words, find_words


class Parsed(NamedTuple):
    texts: Texts
    symbols: Symbols
    words: Words

    def positions(self, places: Indexes) -> Ints:
        """The byte at which each symbol starts."""
        return self.symbols.positions[places].astype(np.int64)

    def places(self, positions: Ints) -> Indexes:
        """The symbol that starts at each byte, none of which is a text's first."""
        return np.searchsorted(self.symbols.positions, positions.astype(np.int32)).astype(np.int32)

    def word_counts(self) -> Ints:
        return np.diff(np.searchsorted(self.words.starts, self.symbols.edges))


def parse(texts: Texts) -> Parsed:
    symbols = read_symbols(texts)
    return Parsed(texts, symbols, find_words(symbols.codes))
