"""Which token answers for a character, worked out from token ids alone."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from hebspace_cli.runtime.classifier import Offsets
from hebspace_cli.runtime.network import Ids
from hebspace_cli.runtime.tokenizer import Tokenizer, shared_start
from hebspace_cli.spacing.hub.characters import TABLE_SIZE, members
from hebspace_cli.text.batch import Flags
from hebspace_cli.text.patterns import LETTER
from hebspace_cli.text.symbols import ALEF, LAST_LETTER

WORD_PART = re.compile(r"\w*")


class Letters:
    """For a character model: the nth Hebrew letter has the nth token that is a Hebrew letter.

    The other characters cannot be counted, as tokenizers drop, join and expand them.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        plain = tokenizer.encode([chr(ALEF + n) for n in range(LAST_LETTER)], special=False)
        self._letters = np.append(np.bincount([*chain(*plain)]) > 0, False)  # then all higher ids
        forms = np.flatnonzero(members(LETTER))
        self._letters_in = np.zeros(TABLE_SIZE, np.int64)  # a ligature has two
        self._letters_in[forms] = [
            sum(self._is_letter(ids))
            for ids in tokenizer.encode(list(map(chr, forms)), special=False)
        ]

    def __call__(self, text: str, ids: Ids, offsets: Offsets) -> Offsets:
        counts = self._letters_in.take(np.frombuffer(text.encode("utf-32-le"), "<u4"), mode="clip")
        totals, tokens = counts.cumsum(), np.flatnonzero(self._is_letter(ids))
        if totals[-1] != len(tokens):  # some other character, such as ℵ, became a letter
            return _tokens_after(self._tokenizer, [text[:at] for at in offsets.tolist()], ids)
        return np.append(tokens, -1)[np.where(counts, totals - counts, -1)[offsets]]

    def _is_letter(self, ids: Ids) -> Flags:
        return self._letters.take(np.array(ids, np.int64), mode="clip")


class WordStarts:
    """For an NER model: a word's first token, which is the one that such models learn."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __call__(self, text: str, ids: Ids, offsets: Offsets) -> Offsets:
        before = [WORD_PART.sub("", text[:at][::-1], 1)[::-1].rstrip() for at in offsets.tolist()]
        tokens = _tokens_after(self._tokenizer, before, ids)
        # Most tokenizers drop a space or make it part of the next word.
        return tokens + (np.take(ids, tokens) == self._tokenizer.space)


def _tokens_after(tokenizer: Tokenizer, beginnings: Sequence[str], ids: Ids) -> Offsets:
    """For each beginning of a text, the first of the text's tokens that it lacks."""
    return np.array([shared_start(row, ids[:-1]) for row in tokenizer.encode(beginnings)])
