"""The workers' side of a run: reading shards in turn, and fixing their batches."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from hebspace_cli.fixer import Fixer
from hebspace_cli.shards.engine.joining import find_together
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.pool import Task
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.formats.batches import BATCH_BYTES, Batch, Reading, Source
from hebspace_cli.shards.formats.opening import open_source
from hebspace_cli.shards.review.changes import BatchEdits, Change
from hebspace_cli.shards.review.tally import Tally, count

SHARD_BYTES = BATCH_BYTES // 32  # what an open shard is taken to hold, however small its text


@dataclass(frozen=True)
class Wanted:
    """What to make of the edits, besides the corpus and its counts."""

    log: bool = False
    samples: bool = False  # for a report
    diff: bool = False
    limit: int | None = None  # the most changes that a diff shows


@dataclass(frozen=True)
class Fixed:
    spliced: Any  # for the source's writer
    tally: Tally
    log: bytes
    changes: list[Change]
    progress: int


@dataclass
class Job:
    """A shard on its way through the pool, shared by the reading and the writing thread."""

    shard: Shard
    source: Source | None = None  # set before its first result
    dropped: bool = False  # the writer has no use for more of it


@dataclass(frozen=True)
class Step:
    """One batch of a job; or its end, which is `None` or the error that stopped the reading."""

    job: Job
    batch: Batch | Exception | None
    fields: Sequence[str | None] = ()


Result = tuple[Job, Fixed | Exception | None]


def tasks(
    jobs: Sequence[Job], fixer: Fixer, reading: Reading, wanted: Wanted
) -> Generator[Task[list[Result]], None, None]:
    """The jobs' steps in bundles of about a batch's size, so that small shards share a task."""
    bundle: list[Step] = []
    size = 0
    for job in jobs:
        is_pipe = storage.is_stream(job.shard.source)
        for step in _steps(job, reading):
            bundle.append(step)
            size += step.batch.size if isinstance(step.batch, Batch) else SHARD_BYTES
            if is_pipe or size >= BATCH_BYTES * 3 // 4:
                yield partial(_fix, bundle, fixer, reading, wanted), size
                bundle, size = [], 0
    yield partial(_fix, bundle, fixer, reading, wanted), size


def _steps(job: Job, reading: Reading) -> Iterator[Step]:
    failure = None
    try:
        with open_source(job.shard.input, reading) as source:
            job.source = source
            for batch in source.batches():
                if job.dropped:
                    break
                yield Step(job, batch, source.fields)
    except Exception as error:
        failure = error
    yield Step(job, failure)


def _fix(bundle: list[Step], fixer: Fixer, reading: Reading, wanted: Wanted) -> list[Result]:
    try:
        extracts = [step.batch.extract() for step in bundle if isinstance(step.batch, Batch)]
        edits = find_together(fixer, [extract.texts for extract in extracts])
        found = zip(extracts, edits, strict=True)
        results: list[Result] = []
        for step in bundle:
            if isinstance(batch := step.batch, Batch):
                shard = step.job.shard
                placed = BatchEdits(shard.name, batch.first_row, step.fields, *next(found))
                results.append((step.job, _finish(placed, shard, batch.progress, reading, wanted)))
            else:
                results.append((step.job, batch))
        return results
    except Exception as error:
        if len(bundle) == 1:
            return [(bundle[0].job, error)]
    # One by one, so that only the shard at fault fails.
    return [result for step in bundle for result in _fix([step], fixer, reading, wanted)]


def _finish(
    found: BatchEdits, shard: Shard, progress: int, reading: Reading, wanted: Wanted
) -> Fixed:
    tally = count(found)
    if reading.strict and tally.bad_rows:
        _, row, cause = tally.bad_rows[0]
        raise Unreadable(f"{shard.unit} {row} is {cause}; without --strict it is copied as it is")
    changes: list[Change] = []
    if wanted.samples:
        tally.note(changes := list(found.changes()))
    elif wanted.diff:
        changes = list(islice(found.changes(), wanted.limit))
    return Fixed(
        found.extract.splice(found.edits.splices) if shard.target else None,
        tally,
        found.log() if wanted.log else b"",
        changes if wanted.diff else [],
        progress,
    )
