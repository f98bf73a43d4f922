"""The workers' side of a run: reading shards in turn, and fixing one batch."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, TYPE_CHECKING, Any

from hebspace_cli.shards import storage
from hebspace_cli.shards.batches import Batch, Reading, Source
from hebspace_cli.shards.changes import BatchEdits, Change
from hebspace_cli.shards.failures import Unreadable
from hebspace_cli.shards.plan import Shard
from hebspace_cli.shards.pool import Task
from hebspace_cli.shards.tally import Tally, count

if TYPE_CHECKING:
    from hebspace_cli.spacing.fixer import Fixer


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


def tasks(
    jobs: Sequence[Job], fixer: "Fixer", reading: Reading, wanted: Wanted
) -> Generator[Task[Job], None, None]:
    """Each job's batches, then a task that gives `None`, or raises what stopped the reading."""
    for job in jobs:
        failure = None
        try:
            with storage.open_input(job.shard.source) as file:
                job.source = source = _open_source(file, job.shard, reading)
                for batch in source.batches():
                    if job.dropped:
                        break
                    fix = partial(_fix, batch, job.shard, source.fields, fixer, reading, wanted)
                    yield job, fix, batch.size
        except Exception as error:
            failure = error
        yield job, partial(_end, failure), 0


def _end(failure: Exception | None) -> None:
    if failure:
        raise failure


def _open_source(file: IO[bytes], shard: Shard, reading: Reading) -> Source:
    if shard.format == "parquet":
        from hebspace_cli.shards.parquet_source import ParquetSource

        return ParquetSource(file, shard, reading)
    from hebspace_cli.shards.line_source import LineSource

    return LineSource(file, shard, reading)


def _fix(
    batch: Batch,
    shard: Shard,
    fields: Sequence[str | None],
    fixer: "Fixer",
    reading: Reading,
    wanted: Wanted,
) -> Fixed:
    extract = batch.extract()
    found = BatchEdits(shard.name, batch.first_row, fields, extract, fixer.find(extract.texts))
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
        extract.splice(found.edits.insertions) if shard.target else None,
        tally,
        found.log() if wanted.log else b"",
        changes if wanted.diff else [],
        batch.progress,
    )
