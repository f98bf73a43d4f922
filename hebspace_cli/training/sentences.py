"""Sampling training sentences from clean text."""

import random
from collections.abc import Sequence
from pathlib import Path

from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.clean import read_paragraphs
from hebspace_cli.gold.corrupt import usable_sentences


def sample_sentences(paths: Sequence[Path], count: int, *, longest: int, seed: int) -> list[str]:
    """An even sample of all the files, shuffled, from one pass that holds only the sample.

    No sentence comes twice, so a part that is held out is really unseen.
    """
    rng = random.Random(seed)
    sample: list[str] = []
    members: set[str] = set()
    seen = 0
    for sentence in usable_sentences(read_paragraphs(paths), longest=longest):
        if sentence in members:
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
            f"{', '.join(map(str, paths))}: no Hebrew sentence of up to {longest} characters; "
            "give clean Hebrew text"
        )
    rng.shuffle(sample)
    return sample
