"""A word as one number, for tables and short lists to look up."""

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.runtime.kernels import inline
from hebspace_cli.text.batch import Bytes
from hebspace_cli.text.symbols import symbols_of

Key = np.uint64
Keys = NDArray[np.uint64]
KEY_BASE = Key(31)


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
