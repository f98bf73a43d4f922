"""Taking a corpus through the engine: all of it in one pass, or a sample in two."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from random import Random
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from hebspace_cli.edits import Edits
from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.finders import spread
from hebspace_cli.shards.engine.joining import find_together
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.pool import OrderedPool
from hebspace_cli.shards.engine.steps import (
    Job,
    Reader,
    Result,
    Step,
    Worker,
    bundle,
    input_bytes,
    read_steps,
    results_of,
)
from hebspace_cli.shards.engine.work import Fixed, Work
from hebspace_cli.shards.engine.writing import Observer, RunWriter
from hebspace_cli.shards.files.failures import EndOfRun, errors_named, explain, scratch_errors
from hebspace_cli.shards.formats.batches import Batch, Extract
from hebspace_cli.shards.formats.lines import count_bytes
from hebspace_cli.shards.review.changes import BatchEdits
from hebspace_cli.shards.review.counting import Count, count
from hebspace_cli.shards.review.rows import Rows
from hebspace_cli.shards.review.tally import Tally
from hebspace_cli.shards.scan.clusters import Drawn
from hebspace_cli.shards.scan.intervals import Sampled, intervals
from hebspace_cli.shards.scan.row_groups import draw_row_groups
from hebspace_cli.shards.scan.sample import Entrants, Sample, rows_to_read
from hebspace_cli.shards.scan.windows import draw_windows

SPOOLED_IN_MEMORY = 160 << 20
ROWS_THAT_TELL = 100  # fewer of a shard's rows do not show that the rest lack the field too
HEBREW_LEAD_BYTE = 0xD7


class Findings(NamedTuple):
    total: Tally
    finished: list[Shard]
    estimated_rows: int
    share: float  # each row's chance of being scanned
    intervals: dict[str | None, list[float]]  # of missing spaces, by group; None for all of them
    seconds: float  # that all the rows would take


class Scanner:
    def __init__(
        self,
        shards: Sequence[Shard],
        work: Work,
        workers: int,
        observer: Observer,
        write_rows: Callable[[str, Rows], None] | None,
    ) -> None:
        self._jobs = [Job(shard) for shard in shards]
        self._work, self._workers, self._observer = work, workers, observer
        self._write_rows = write_rows
        self._seconds = self._last_result = 0.0

    def all(self) -> Findings:
        def take(job: Job, fixed: Fixed) -> None:
            self._time(1)
            if self._write_rows and fixed.rows:
                self._write_rows(job.shard.name, fixed.rows)

        writer = RunWriter(self._observer, log=take)
        with (
            spread(self._work, self._workers, input_bytes(self._jobs)) as work,
            self._reading(work.read, work.fix) as tasks,
        ):
            written = writer.write(self._jobs, tasks, every_field=len(self._jobs) == 1)
        rows = written.total.counts["rows"]
        return Findings(written.total, written.finished, rows, 1, {}, self._seconds)

    def sample(self, size: int, seed: int) -> Findings:
        common = self._jobs, self._work.reading, rows_to_read(size), Random(seed)
        draws = draw_windows(*common, numbered=bool(self._write_rows)), draw_row_groups(*common)
        readers = draws[0].readers | draws[1].readers
        numbers = {job: number for number, job in enumerate(self._jobs)}

        def read(job: Job) -> Generator[Batch, None, None]:
            if job in readers:
                return readers[job]()
            return (Drawn(**vars(batch)) for batch in self._work.read(job))

        def enter(steps: list[Step]) -> Iterator[tuple[Entrants, Count, int]]:
            for job, batch, fields in steps:
                extract = batch.extract()
                counted = count(BatchEdits("", batch.first_row, fields, extract, _unfixed(extract)))
                entrants = Entrants.of(numbers[job], fields, extract, batch, seed)
                yield entrants.below(sample.bar), counted, batch.progress

        with SpooledTemporaryFile(SPOOLED_IN_MEMORY) as spool:
            sample = Sample(size, min(draw.lowest_chance for draw in draws), spool)
            with self._reading(read, enter) as tasks:
                rows = self._fill(sample, chain.from_iterable(tasks))
            total, bounds = self._fix(sample, set(rows))
        finished = [job.shard for job in rows]
        return Findings(
            total, finished, round(sum(rows.values())), sample.bar, bounds, self._seconds
        )

    @contextmanager
    def _reading(self, read: Reader, work: Worker) -> Iterator[Iterable[list[Result]]]:
        with OrderedPool(bundle(read_steps(self._jobs, read), work), self._workers) as pool:
            self._work.fixer.load()
            self._observer.start(input_bytes(self._jobs))
            yield pool

    def _fill(self, sample: Sample, results: Iterator[Result]) -> dict[Job, float]:
        """Returns about how many rows each job has that did not fail."""
        rows, seen_in_all, unchecked = {}, Count(), None
        for job in self._jobs:
            seen, progress, estimate = Count(), 0, 0.0
            try:
                with errors_named(job.shard.label):
                    for entrants, counted, now in results_of(job, results):
                        with scratch_errors(None):
                            sample.add(entrants)
                        seen.add(counted)
                        estimate += counted.rows / entrants.chance
                        # Seeking says nothing of the time to read, which is small for such files.
                        self._time(0 if entrants.in_window else 1 / entrants.chance)
                        self._observer.advance(now - progress)
                        progress = now
                    if job.source and seen.rows >= min(ROWS_THAT_TELL, estimate):
                        job.source.check(seen.tally(), len(self._jobs) == 1)
                    elif job.source:
                        unchecked = job.shard, job.source
                seen_in_all.add(seen)
                rows[job] = estimate
            except EndOfRun:
                raise
            except HebspaceError as error:
                self._observer.failed(error)
            self._observer.advance(max(job.shard.size - progress, 0))
            job.dropped, job.source = True, None
        if unchecked:  # together, the shards that gave few rows do tell
            with errors_named(unchecked[0].label):
                unchecked[1].check(seen_in_all.tally(), False)
        return rows

    def _fix(self, sample: Sample, sound: set[Job]) -> tuple[Tally, dict[str | None, list[float]]]:
        parts, share = sample.close(), sample.bar
        steps = (
            Step(self._jobs[part.shard], _as_batch(part, share))
            for part in parts
            if self._jobs[part.shard] in sound and part.tickets.min() < share
        )

        def fix(steps: list[Step]) -> Iterator[tuple[Fixed, Entrants]]:
            chosen = [step.batch.extract() for step in steps]
            found = find_together(self._work.find, [part.extract.texts for part in chosen])
            for step, part, edits in zip(steps, chosen, found, strict=True):
                in_bytes = part.in_window and not self._write_rows
                where = step.job.shard.name, part.places, part.fields
                yield (
                    self._work.finish(step, BatchEdits(*where, part.extract, edits, in_bytes)),
                    part,
                )

        total, columns, names, self._last_result = Count(), [], dict[str, int](), 0
        with OrderedPool(bundle(steps, fix), self._workers) as pool:
            for job, result in chain.from_iterable(pool):
                if isinstance(result, Exception):
                    raise explain(job.shard.label, result)
                fixed, part = result
                total.add(fixed.counted)
                self._time(1 / share)
                if self._write_rows:
                    self._write_rows(job.shard.name, fixed.rows)
                rows, chances = fixed.rows, np.full(len(part.clusters), float(part.chance))
                groups = np.array([names.setdefault(name, len(names)) for name in rows.names])
                columns.append(
                    (groups[rows.group], rows.words, rows.missing, part.clusters, chances)
                )
        bounds: dict[str | None, list[float]] = {}
        if columns and share < 1:
            groups, *others = map(np.concatenate, zip(*columns, strict=True))
            sampled = Sampled(*others)
            bounds = dict(zip(names, intervals(sampled, groups, share).tolist(), strict=True))
            (bounds[None],) = intervals(sampled, groups * 0, share).tolist()
        return total.tally(), bounds

    def _time(self, weight: float) -> None:
        """Count the wait for a result `weight` times. The first, which loads code, is left out."""
        now = time.monotonic()
        self._seconds += weight * (now - (self._last_result or now))
        self._last_result = now


def _as_batch(part: Entrants, bar: float) -> Batch:
    """Its `extract` gives the rows that are in the sample, so that a worker picks them."""
    pick: Any = partial(part.below, bar)
    return Batch(pick, 0, part.size(bar), 0)


def _unfixed(extract: Extract) -> Edits:
    """No edits. Formats ask only whether there are words, so letters stand for them."""
    words = np.zeros(len(extract.texts), np.int64)
    words[:1] = count_bytes(extract.texts.data, HEBREW_LEAD_BYTE)
    none = np.empty(0, np.uint8)
    return Edits(words[:0], none.astype(np.float32), none, none, none.astype(bool), words)
