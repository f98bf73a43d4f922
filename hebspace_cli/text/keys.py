"""A word as one number, for tables and short lists to look up."""

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.runtime.kernels import inline
from hebspace_cli.runtime.kernels.vectors import eight_bytes
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.symbols import symbols_of

Key = np.uint64
Keys = NDArray[np.uint64]
KEY_BASE = Key(31)
POWERS = np.cumprod(np.array([1, *[KEY_BASE] * 63], Key))  # for any piece of a word
EVEN_BYTES, EVEN_PAIRS = Key(0x00FF00FF00FF00FF), Key(0x0000FFFF0000FFFF)


@inline
def extend(key: Key, symbol: int) -> Key:
    return key * KEY_BASE + Key(symbol)


@inline
def extend_by(key: Key, codes: Bytes, start: int, end: int) -> Key:
    for at in range(start, end):
        key = extend(key, codes[np.uint64(at)])
    return key


@inline
def key_of(codes: Bytes, start: int, end: int) -> Key:
    return extend_by(Key(0), codes, start, end)


@inline
def padded_key_of(codes: Bytes, start: int, end: int) -> Key:
    """`key_of` a word that eight symbols follow, with no loop over its first eight."""
    size = min(end - start, 8)
    digits = Key(eight_bytes(codes, start)) << Key(64 - 8 * size)
    digits = (digits & EVEN_BYTES) * KEY_BASE + (digits >> Key(8) & EVEN_BYTES)
    digits = (digits & EVEN_PAIRS) * POWERS[2] + (digits >> Key(16) & EVEN_PAIRS)
    key = (digits & Key(0xFFFFFFFF)) * POWERS[4] + (digits >> Key(32))
    return extend_by(key, codes, start + size, end)


@inline
def scramble(key: Key) -> Key:
    key *= Key(0x9E3779B97F4A7C15)
    return (key ^ key >> Key(29)) * Key(0xBF58476D1CE4E5B9)


def keys_of(words: str) -> Keys:
    """The lexicon keys of a few short words, without compiling anything."""
    base = int(KEY_BASE)
    spelled = (reversed(symbols_of(word)) for word in words.split())
    return np.array([sum(s * base**i for i, s in enumerate(word)) for word in spelled], Key)


@inline
def listed(key: Key, keys: Keys) -> bool:
    found = False
    for index in range(len(keys)):
        found |= keys[index] == key
    return found
