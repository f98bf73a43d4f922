"""Reading shards in turn, as tasks of about a batch's size."""

import os
import stat
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.pool import Task
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.files.names import STANDARD, is_web
from hebspace_cli.shards.formats.batches import Batch, Source
from hebspace_cli.text.batch import BATCH_BYTES

SHARD_BYTES = BATCH_BYTES // 32  # what an open shard is taken to hold, however small its text


class Job:
    """A shard on its way through the pool, shared by the reading and the writing thread."""

    __slots__ = ("dropped", "is_pipe", "shard", "source")

    def __init__(self, shard: Shard) -> None:
        self.shard, self.is_pipe = shard, storage.is_stream(shard.source)
        self.source: Source | None = None  # set before its first result
        self.dropped = False  # the writer has no use for more of it


def input_bytes(jobs: Sequence[Job]) -> int | None:
    return None if any(job.is_pipe for job in jobs) else sum(job.shard.size for job in jobs)


class Step(NamedTuple):
    """One batch of a job; or its end, which is `None` or the error that stopped the reading."""

    job: Job
    batch: Any
    fields: Sequence[str | None] = ()


Result = tuple[Job, Any]  # what became of a batch, an error, or `None` for the job's end
Reader = Callable[[Job], Generator[Batch, None, None]]  # it sets the job's source
Worker = Callable[[list[Step]], Iterable[Any]]  # a value for each of some batches


def read_steps(jobs: Iterable[Job], read: Reader) -> Iterator[Step]:
    for job in jobs:
        failure: Exception | None = None
        try:
            for batch in read(job):
                if job.dropped or not (source := job.source):
                    break
                yield Step(job, batch, source.fields)
        except Exception as error:
            failure = error
        yield Step(job, changed(job.shard, job.is_pipe) or failure)


def changed(shard: Shard, is_pipe: bool) -> Exception | None:
    """Why the rows that were read may be part of the input only, or of two versions of it."""
    name = shard.source
    try:
        if is_pipe and not (name == STANDARD and stat.S_ISREG(os.fstat(0).st_mode)):
            return None
        # Some web servers give the present for a file's time.
        if is_web(name) or shard.stamp in (None, storage.stamp(name)):
            return None
    except Exception as error:
        return error
    return Unreadable("it changed during the run; run the command again when nothing writes to it")


def bundle(steps: Iterable[Step], work: Worker) -> Generator[Task[list[Result]], None, None]:
    """Small shards share a task, and what comes from a pipe waits for nothing."""
    waiting: list[Step] = []
    size = 0
    for step in steps:
        waiting.append(step)
        size += (own := step.batch.size if isinstance(step.batch, Batch) else SHARD_BYTES)
        if step.job.is_pipe or own >= BATCH_BYTES * 3 // 4 or size >= BATCH_BYTES * 3 // 2:
            yield partial(_do, waiting, work), size
            waiting, size = [], 0
    if waiting:
        yield partial(_do, waiting, work), size


def _do(steps: list[Step], work: Worker) -> list[Result]:
    try:
        values = iter(work([step for step in steps if isinstance(step.batch, Batch)]))
        return [(s.job, next(values) if isinstance(s.batch, Batch) else s.batch) for s in steps]
    except Exception as error:
        if len(steps) == 1:
            return [(steps[0].job, error)]
    # One by one, so that only the shard at fault fails.
    return [result for step in steps for result in _do([step], work)]


def results_of(job: Job, results: Iterator[Result]) -> Iterator[Any]:
    """A job's values up to its end. Others among them are what a failed job left in the pool."""
    for owner, value in results:
        if owner is job:
            if value is None:
                return
            if isinstance(value, Exception):
                raise value
            yield value
