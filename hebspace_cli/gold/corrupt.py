"""The paper's protocol: take a clean sentence, and remove 1 to 4 of its spaces."""

import random
import re
from collections.abc import Iterable, Iterator

from hebspace_cli.gold.pairs import Pair
from hebspace_cli.text.patterns import LETTER, MARK, SENTENCE_BREAK

MOST_REMOVED = 4
SHORTEST = 15  # characters in a usable sentence
# Not after a geresh, which is as often a closing quote: the paper leaves punctuation alone.
REMOVABLE_SPACE = re.compile(f"(?<={LETTER}|{MARK}) (?={LETTER})")
# Its training data loses these too, and only its test set keeps them.
ANY_SPACE = re.compile(r"(?<=\S) (?=\S)")


def split_sentences(text: str) -> list[str]:
    return [sentence for part in SENTENCE_BREAK.split(text) if (sentence := part.strip())]


def usable_sentences(paragraphs: Iterable[str], *, longest: int = 500) -> Iterator[str]:
    """The sentences of a fit length that have a space between words."""
    for paragraph in paragraphs:
        for sentence in split_sentences(paragraph):
            if SHORTEST <= len(sentence) <= longest and REMOVABLE_SPACE.search(sentence):
                yield sentence


def corrupt(sentence: str, rng: random.Random, any_space: bool = False) -> Pair:
    spaces = [
        match.start() for match in (ANY_SPACE if any_space else REMOVABLE_SPACE).finditer(sentence)
    ]
    removed = set(rng.sample(spaces, min(len(spaces), rng.randint(1, MOST_REMOVED))))
    return Pair("".join(c for at, c in enumerate(sentence) if at not in removed), sentence)


def corrupt_all(
    sentences: Iterable[str], *, seed: int = 0, share: float = 1.0, any_space: bool = False
) -> Iterator[Pair]:
    """Corrupt that share of sentences: the paper uses 1 for testing and 0.2 for training."""
    rng = random.Random(seed)
    for sentence in sentences:
        yield (
            corrupt(sentence, rng, any_space) if rng.random() < share else Pair(sentence, sentence)
        )
