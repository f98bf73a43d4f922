"""Sampling training sentences from clean text."""

import hashlib
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.corrupt import usable_sentences
from hebspace_cli.shards.corpus import read_paragraphs
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.text.patterns import SURROGATE
from hebspace_cli.training.runs import Run


def sample_sentences(
    inputs: Sequence[str], reading: Reading, count: int, *, longest: int, seed: int
) -> list[str]:
    """An even sample of all the files, shuffled, from one pass that holds only the sample.

    No sentence comes twice, so a part that is held out is really unseen.
    """
    rng = random.Random(seed)
    sample: list[str] = []
    members: set[str] = set()
    seen = 0
    for sentence in usable_sentences(read_paragraphs(inputs, reading), longest=longest):
        if sentence in members or SURROGATE.search(sentence):
            continue
        seen += 1
        if len(sample) < count:
            sample.append(sentence)
        elif (slot := rng.randrange(seen)) < count:
            members.remove(sample[slot])
            sample[slot] = sentence
        else:
            continue
        members.add(sentence)
    if not sample:
        raise HebspaceError(
            f"{', '.join(map(str, inputs))}: no Hebrew sentence of up to {longest} characters; "
            "give clean Hebrew text"
        )
    rng.shuffle(sample)
    return sample


def version_of(sentences: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sentences).encode()).hexdigest()[:16]


def corruption_for(folder: Path) -> dict[str, bool]:
    """Options for `corrupt_all`, to store with a run. One that began without them goes on so."""
    run = Run(folder)
    return {} if run.begun and "any_space" not in run.settings else {"any_space": True}
