"""Guided decoding: the next token must copy the input or add a space.

It works on UTF-8 bytes, because a token may hold part of a character: most Hebrew letters, niqqud
and emoji take several tokens, and one token can end a letter and begin the next.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from transformers.convert_slow_tokenizer import bytes_to_unicode

from hebspace_cli.errors import HebspaceError
from hebspace_cli.llm.answers import unbreakable_pieces

FALLBACK_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
SENTENCEPIECE_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"


class Vocabulary:
    """The bytes that each ordinary token writes."""

    def __init__(self, tokenizer: Any) -> None:
        spell = _spelling_rule(tokenizer)
        added = tokenizer.added_tokens_decoder
        special = {*tokenizer.all_special_ids, *(id_ for id_ in added if added[id_].special)}
        # SentencePiece has two tokens for most ASCII characters: a piece and a fallback byte.
        self.tokens: dict[bytes, list[int]] = {}
        for token, id_ in tokenizer.get_vocab().items():
            if id_ not in special:
                self.tokens.setdefault(spell(token), []).append(id_)
        self._sorted = sorted(self.tokens)

    def has_prefix(self, prefix: bytes) -> bool:
        index = bisect_left(self._sorted, prefix)
        return index < len(self._sorted) and self._sorted[index].startswith(prefix)

    def can_write(self, text: str) -> bool:
        """With a token for each single byte, no choice of tokens leads to a dead end."""
        return all(bytes([byte]) in self.tokens for byte in set(text.encode()))


class Guide:
    """Follows one answer through a template: the input with every allowed space put in."""

    def __init__(self, text: str, vocabulary: Vocabulary, stop_tokens: Sequence[int]) -> None:
        pieces = [b" " + piece.encode() for piece in unbreakable_pieces(text)]
        self._template = b"".join(pieces)
        self._optional = set(accumulate(map(len, pieces[:-1]), initial=0))
        self._vocabulary = vocabulary
        self._stop_tokens = list(stop_tokens)
        self._moves: dict[int, int] | None = None  # each allowed token, and where it leads

    def allowed_after(self, last_token: int) -> list[int]:
        """Call once a step. On the first call `last_token` ends the prompt, and is ignored."""
        end = len(self._template)
        position = 0 if self._moves is None else self._moves.get(last_token, end)
        self._moves = dict(self._moves_from(position))
        return self._stop_tokens if position == end else list(self._moves)

    def _moves_from(self, start: int) -> Iterator[tuple[int, int]]:
        paths = [(b"", start)]
        while paths:
            written, position = paths.pop()
            choices = (position, position + 1) if position in self._optional else (position,)
            for index in choices:
                longer = written + self._template[index : index + 1]
                if index < len(self._template) and self._vocabulary.has_prefix(longer):
                    paths.append((longer, index + 1))
                    for token in self._vocabulary.tokens.get(longer, ()):
                        yield token, index + 1


def _spelling_rule(tokenizer: Any) -> Callable[[str], bytes]:
    backend = getattr(tokenizer, "backend_tokenizer", None)
    decoder = (json.loads(backend.to_str())["decoder"] if backend else None) or {}
    steps = {step.get("type") for step in decoder.get("decoders", [decoder])}
    if "ByteFallback" in steps:
        return _sentencepiece_bytes
    if "ByteLevel" in steps:
        return _byte_level_rule()
    raise HebspaceError(
        f"{tokenizer.name_or_path}: guided decoding needs a byte-level tokenizer, or SentencePiece "
        "with byte fallback; use --decoding free"
    )


def _sentencepiece_bytes(token: str) -> bytes:
    if fallback := FALLBACK_BYTE.fullmatch(token):
        return bytes.fromhex(fallback[1])
    return token.replace(SENTENCEPIECE_SPACE, " ").encode()


def _byte_level_rule() -> Callable[[str], bytes]:
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}

    def spell(token: str) -> bytes:
        # Tokens added after training are plain text, outside the byte alphabet.
        if all(character in byte_of for character in token):
            return bytes(byte_of[character] for character in token)
        return token.encode()

    return spell
