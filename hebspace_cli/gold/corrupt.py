"""The paper's protocol: take a clean sentence, and remove 1 to 4 spaces between words."""

import random
import re
from collections.abc import Iterable, Iterator

from hebspace_cli.gold.pairs import Pair
from hebspace_cli.text.patterns import LETTER, MARK, SENTENCE_BREAK

MOST_REMOVED = 4
# Not after a geresh, which is as often a closing quote: the paper leaves punctuation alone.
REMOVABLE_SPACE = re.compile(f"(?<={LETTER}|{MARK}) (?={LETTER})")


def split_sentences(text: str) -> list[str]:
    return [sentence for part in SENTENCE_BREAK.split(text) if (sentence := part.strip())]


def usable_sentences(
    paragraphs: Iterable[str], *, shortest: int = 15, longest: int = 500
) -> Iterator[str]:
    """The sentences of that many characters that have a space to remove."""
    for paragraph in paragraphs:
        for sentence in split_sentences(paragraph):
            if shortest <= len(sentence) <= longest and REMOVABLE_SPACE.search(sentence):
                yield sentence


def corrupt(sentence: str, rng: random.Random) -> Pair:
    spaces = [match.start() for match in REMOVABLE_SPACE.finditer(sentence)]
    removed = set(rng.sample(spaces, min(len(spaces), rng.randint(1, MOST_REMOVED))))
    return Pair("".join(c for at, c in enumerate(sentence) if at not in removed), sentence)


def corrupt_all(sentences: Iterable[str], *, seed: int = 0, share: float = 1.0) -> Iterator[Pair]:
    """Corrupt that share of sentences: the paper uses 1 for testing and 0.2 for training."""
    rng = random.Random(seed)
    for sentence in sentences:
        yield corrupt(sentence, rng) if rng.random() < share else Pair(sentence, sentence)
