"""The first stage of sampling: which parts of the input are read at all.

A cluster is a window of a file of lines, or a Parquet row group. Clusters are drawn at even steps
through the input, each with a known chance, so a corpus sorted by source has every part drawn.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from hebspace_cli.shards.engine.steps import Job
from hebspace_cli.shards.formats.batches import Batch
from hebspace_cli.text.batch import Ints

NO_CLUSTER = -1  # of a row that was sure to be read


@dataclass(frozen=True)
class Drawn(Batch):
    """A batch of rows that had `chance` of being read."""

    chance: float = 1
    clusters: Ints | int = NO_CLUSTER  # each row's; those drawn next to each other differ by 1
    places: Ints | None = None  # of lines found by seeking: their numbers, or else their offsets


class Draw(NamedTuple):
    """How to read the shards of one kind."""

    readers: dict[Job, Callable[[], Generator[Batch, None, None]]]
    lowest_chance: float = 1


def draw_evenly(chances: Sequence[float], random: Random) -> list[int]:
    """Each index with its chance, and one for each unit of the chances' running sum.

    This is Deville and Tillé's ordered pivotal method. Unlike a fixed step, it cannot fall in
    with a pattern that repeats in every shard.
    """
    drawn, held, mass = [], 0, 0.0
    for index, chance in enumerate(chances):
        mass += chance
        if chance >= 1:
            drawn.append(index)
            mass -= chance
        elif mass < 1:
            if random.random() * mass < chance:
                held = index
        else:
            earlier_wins = random.random() * (2 - mass) < 1 - chance
            drawn.append(held if earlier_wins else index)
            held, mass = index if earlier_wins else held, mass - 1
    return sorted([*drawn, held] if random.random() < mass else drawn)
