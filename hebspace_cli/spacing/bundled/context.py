"""Evidence from the rest of a record: its language and its habits."""

from typing import NamedTuple

import numpy as np

from hebspace_cli.lexicon.lattice import LONGEST_PIECE
from hebspace_cli.runtime.kernels import inline, int64, kernel
from hebspace_cli.text.batch import Bytes, Ints
from hebspace_cli.text.keys import Key, key_of, keys_of, listed
from hebspace_cli.text.symbols import Symbols
from hebspace_cli.text.words import Indexes, Words

# Function words that Hebrew does not share. The model has seen little of either language, and
# would read their words as two Hebrew ones.
YIDDISH = (
    "און איז ניט נישט דאס דער פון מיט זיך אויף האט האבן זענען זיינען וואס זיי אבער אויך געווען "
    "ווען ווי נאך שוין אונדז זיין וועט דעם עס נאר זייער וועלן ווערן קען אלץ יעדער דארף מען אויס"
)
ARAMAIC = (
    "דלא דהא הכא התם ליה להו איכא ליכא אמאי היכי דאמר דכתיב קא נמי הוה ביה בהו דהוה דאיהו איהו "
    "אינון מלכא עלמא ית מיניה והוה קודשא בריך לון דיליה אית לית אלין כען לכון להון שמיא ארעא"
)
FOREIGN_WORDS = keys_of(f"{YIDDISH} {ARAMAIC}")
# By a key's last bits: whether it may be one of them.
FOREIGN_SIEVE = np.isin(np.arange(4096), FOREIGN_WORDS.astype(np.int64) % 4096)
NEARBY = 20  # words on each side that tell the language
SHORTEST_ECHO = 3
FARTHEST = 200  # and that are searched for repeats


class Surroundings(NamedTuple):
    """For each of some places, in or beside a word."""

    first: Ints  # the range of words in the same record, up to FARTHEST away
    last: Ints
    foreign: Ints  # how many Yiddish or Aramaic function words are near
    repeats: Ints  # how often the same word stands elsewhere
    echoes: Ints  # how many of its two parts stand elsewhere as words


def look_around(symbols: Symbols, words: Words, chosen: Indexes, places: Indexes) -> Surroundings:
    row = np.searchsorted(symbols.edges, words.starts[chosen])
    first = np.maximum(np.searchsorted(words.starts, symbols.edges[row - 1]), chosen - FARTHEST)
    last = np.minimum(np.searchsorted(words.starts, symbols.edges[row]), chosen + FARTHEST + 1)
    found = Surroundings(first, last, *np.empty((3, len(row)), np.int64))
    _survey(symbols.codes, words, chosen, places, found)
    return found


@kernel
def _survey(
    codes: Bytes, words: Words, chosen: Indexes, places: Indexes, found: Surroundings
) -> None:
    for index in range(len(chosen)):
        word, first, last = chosen[index], found.first[index], found.last[index]
        foreign, repeats = count_foreign(words, int64(word), first, last), 0
        left = part_key(codes, int64(words.starts[word]), int64(places[index]))
        right = part_key(codes, int64(places[index]), int64(words.ends[word]))
        left_echoes = right_echoes = 0
        for other in range(first, last):
            key = words.keys[np.uint64(other)]
            repeats += key == words.keys[word]
            left_echoes += key == left
            right_echoes += key == right
        found.echoes[index] = (left_echoes > 0) + (right_echoes > 0)
        found.foreign[index], found.repeats[index] = foreign, repeats - 1


@inline
def count_foreign(words: Words, word: int, first: int, last: int) -> int:
    """The Yiddish and Aramaic function words near `word`, within a range of words."""
    count = 0
    for other in range(max(first, word - NEARBY), min(last, word + NEARBY + 1)):
        key = words.keys[Key(other)]
        if FOREIGN_SIEVE[key % Key(len(FOREIGN_SIEVE))]:
            count += listed(key, FOREIGN_WORDS)
    return count


@inline
def part_key(codes: Bytes, start: int, end: int) -> Key:
    """Short words stand everywhere, so they get a key that no word has."""
    return key_of(codes, start, end) if SHORTEST_ECHO <= end - start <= LONGEST_PIECE else Key(0)
