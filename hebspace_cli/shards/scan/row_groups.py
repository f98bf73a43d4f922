"""Drawing Parquet row groups, in proportion to their rows."""

from bisect import bisect_left
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from random import Random
from typing import Any

from hebspace_cli.shards.engine.steps import Job
from hebspace_cli.shards.files.names import split_codec
from hebspace_cli.shards.formats.batches import Batch, Reading
from hebspace_cli.shards.formats.opening import open_source
from hebspace_cli.shards.scan.clusters import NO_CLUSTER, Draw, Drawn, draw_evenly

# The rows of a group often share a source, so it takes many groups to know a corpus.
FEWEST_GROUPS = 100
FIRST_CLUSTER = 1 << 30  # after any window of lines


def group_chances(sizes: Sequence[int], rows_wanted: int) -> list[float]:
    total = sum(sizes) or 1
    return [min(1, max(FEWEST_GROUPS * size, rows_wanted) / total) for size in sizes]


def draw_row_groups(
    jobs: Sequence[Job], reading: Reading, rows_wanted: int, random: Random
) -> Draw:
    sizes = {job: found for job in jobs if (found := _group_sizes(job, reading))}
    groups = [(job, index) for job in sizes for index, rows in enumerate(sizes[job]) if rows]
    chances = group_chances([sizes[job][index] for job, index in groups], rows_wanted)
    chosen: dict[Job, dict[int, tuple[float, int]]] = {job: {} for job in sizes}
    cluster = FIRST_CLUSTER
    for place in draw_evenly(chances, random):
        job, index = groups[place]
        cluster += chances[place] < 1
        chosen[job][index] = chances[place], cluster if chances[place] < 1 else NO_CLUSTER
    readers = {job: partial(_read, job, reading, chosen[job]) for job in sizes}
    return Draw(dict(readers), min(chances, default=1))


def _group_sizes(job: Job, reading: Reading) -> list[int]:
    """Empty for a shard that is read through, which is also how its faults come to be named."""
    if job.shard.format == "parquet" and not job.is_pipe and not split_codec(job.shard.source)[1]:
        source: Any
        with suppress(Exception), open_source(job.shard.input, reading) as source:
            return source.group_rows
    return []


def _read(
    job: Job, reading: Reading, chosen: dict[int, tuple[float, int]]
) -> Generator[Batch, None, None]:
    source: Any
    if chosen:
        with open_source(job.shard.input, reading) as source:
            job.source = source
            ends = list(accumulate(source.group_rows))
            for batch in source.batches(chosen):
                chance, cluster = chosen[bisect_left(ends, batch.first_row)]
                yield Drawn(**vars(batch), chance=chance, clusters=cluster)
