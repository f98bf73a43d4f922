"""Taking a corpus through the engine: all of it in one pass, or a sample in two."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import chain
from random import Random
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from hebspace_cli.edits import Edits
from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.joining import find_together
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.pool import OrderedPool
from hebspace_cli.shards.engine.run import input_bytes
from hebspace_cli.shards.engine.steps import Job, Step, bundle, read_steps, results_of
from hebspace_cli.shards.engine.work import Fixed, Work
from hebspace_cli.shards.engine.writing import Observer, RunWriter
from hebspace_cli.shards.files.failures import errors_named, scratch_errors
from hebspace_cli.shards.formats.batches import Batch, Extract
from hebspace_cli.shards.formats.lines import count_bytes
from hebspace_cli.shards.review.changes import BatchEdits
from hebspace_cli.shards.review.counting import Count, count
from hebspace_cli.shards.review.rows import Rows
from hebspace_cli.shards.review.tally import Tally
from hebspace_cli.shards.scan.clusters import Draw, Drawn
from hebspace_cli.shards.scan.intervals import Sampled, intervals
from hebspace_cli.shards.scan.row_groups import draw_row_groups
from hebspace_cli.shards.scan.sample import Entrants, Sample
from hebspace_cli.shards.scan.windows import draw_windows

SPOOLED_IN_MEMORY = 160 << 20
ROWS_THAT_TELL = 100  # fewer of a shard's rows do not show that the rest lack the field too


class Findings(NamedTuple):
    total: Tally
    finished: list[Shard]
    share: float  # each row's chance of being scanned
    intervals: dict[str | None, list[float]]  # of missing spaces, by group; None for all of them
    seconds: float  # that all the rows would take


class Scanner(NamedTuple):
    shards: Sequence[Shard]
    work: Work
    workers: int
    observer: Observer
    write_rows: Callable[[str, Rows], None] | None

    def all(self) -> Findings:
        jobs, clock = [Job(shard) for shard in self.shards], Stopwatch()

        def take(job: Job, fixed: Fixed) -> None:
            clock.lap()
            if self.write_rows and fixed.rows:
                self.write_rows(job.shard.name, fixed.rows)

        writer = RunWriter(self.observer, log=take)
        with OrderedPool(
            bundle(read_steps(jobs, self.work.read), self.work.fix), self.workers
        ) as pool:
            self.work.fixer.load()
            self.observer.start(input_bytes(jobs))
            writer.write(jobs, chain.from_iterable(pool), every_field=len(jobs) == 1)
        return Findings(writer.total, writer.finished, 1, {}, clock.seconds)

    def sample(self, size: int, seed: int) -> Findings:
        jobs, random, reading = [Job(s) for s in self.shards], Random(seed), self.work.reading
        wanted = rows_to_read(size)
        lines = draw_windows(jobs, reading, wanted, random, numbered=bool(self.write_rows))
        groups = draw_row_groups(jobs, reading, wanted, random)
        draw = Draw(lines.readers | groups.readers, min(lines.lowest_chance, groups.lowest_chance))
        with SpooledTemporaryFile(SPOOLED_IN_MEMORY) as spool:
            sample = Sample(size, draw.lowest_chance, spool)
            finished, reading_seconds = self._read(jobs, draw, sample, seed)
            found = self._fix(jobs, finished, sample)
        return found._replace(seconds=found.seconds + reading_seconds)

    def _read(
        self, jobs: list[Job], draw: Draw, sample: Sample, seed: int
    ) -> tuple[set[Job], float]:
        """Fill the sample. Returns the jobs that did not fail, and the time to read every row."""
        numbers = {job: number for number, job in enumerate(jobs)}

        def read(job: Job) -> Generator[Batch, None, None]:
            if job in draw.readers:
                return draw.readers[job]()
            return (Drawn(**vars(batch)) for batch in self.work.read(job))

        def enter(steps: list[Step]) -> Iterator[tuple[Entrants, Count, int]]:
            for job, batch, fields in steps:
                extract = batch.extract()
                counted = count(BatchEdits("", batch.first_row, fields, extract, _unfixed(extract)))
                entrants = Entrants.of(numbers[job], fields, extract, batch, seed)
                yield entrants.below(sample.bar), counted, batch.progress

        finished, clock, unchecked, last = set(), Stopwatch(), Count(), None
        with OrderedPool(bundle(read_steps(jobs, read), enter), self.workers) as pool:
            self.work.fixer.load()
            self.observer.start(input_bytes(jobs))
            results = chain.from_iterable(pool)
            for job in jobs:
                seen, progress, is_whole = Count(), 0, True
                try:
                    with errors_named(job.shard.label):
                        for entrants, counted, now in results_of(job, results):
                            with scratch_errors(None):
                                sample.add(entrants)
                            seen.add(counted)
                            clock.lap(1 / entrants.chance)
                            self.observer.advance(now - progress)
                            progress, is_whole = now, is_whole and entrants.chance == 1
                        tally = seen.tally()
                        if job.source and (is_whole or tally.counts["rows"] >= ROWS_THAT_TELL):
                            job.source.check(tally, len(jobs) == 1)
                        elif job.source:
                            last = job.shard, job.source
                    unchecked.add(seen)
                    finished.add(job)
                except HebspaceError as error:
                    self.observer.failed(error)
                self.observer.advance(max(job.shard.size - progress, 0))
                job.dropped, job.source = True, None
        if last:  # together, the shards that gave few rows do tell
            with errors_named(last[0].label):
                last[1].check(unchecked.tally(), False)
        return finished, clock.seconds

    def _fix(self, jobs: list[Job], finished: set[Job], sample: Sample) -> Findings:
        parts, share = sample.close(), sample.bar
        steps = (
            Step(
                jobs[part.shard], Batch(partial(part.below, share), 0, _size(part), 0), part.fields
            )
            for part in parts
            if jobs[part.shard] in finished and part.tickets.min() < share
        )

        def fix(steps: list[Step]) -> Iterator[tuple[Fixed, Any]]:
            chosen = [step.batch.extract() for step in steps]
            found = find_together(self.work.fixer, [part.extract.texts for part in chosen])
            for step, part, edits in zip(steps, chosen, found, strict=True):
                name = step.job.shard.name
                batch = BatchEdits(
                    name, part.places, part.fields, part.extract, edits, part.in_bytes
                )
                yield self.work.finish(step, batch), (part.clusters, part.chance)

        total, clock, columns, names = Count(), Stopwatch(), [], dict[str, int]()
        with OrderedPool(bundle(steps, fix), self.workers) as pool:
            for job, result in chain.from_iterable(pool):
                if isinstance(result, Exception):
                    with errors_named(job.shard.label):
                        raise result
                fixed, (clusters, chance) = result
                total.add(fixed.counted)
                clock.lap(1 / share)
                rows = fixed.rows
                if self.write_rows:
                    self.write_rows(job.shard.name, rows)
                groups = np.array([names.setdefault(name, len(names)) for name in rows.names])
                chances = np.full(len(clusters), float(chance))
                columns.append((groups[rows.group], rows.words, rows.missing, clusters, chances))
        bounds: dict[str | None, list[float]] = {}
        if columns and share < 1:
            groups, *others = map(np.concatenate, zip(*columns, strict=True))
            sampled = Sampled(*others)
            bounds = dict(zip(names, intervals(sampled, groups, share).tolist(), strict=True))
            (bounds[None],) = intervals(sampled, groups * 0, share).tolist()
        shards = [job.shard for job in jobs if job in finished]
        return Findings(total.tally(), shards, share, bounds, clock.seconds)


def rows_to_read(sample: int) -> int:
    """More than the sample, since how many the first stage draws is a matter of chance too."""
    return sample * 6 // 5 + 500


class Stopwatch:
    """The time between results, each standing for `weight` like it. The first pays for loading."""

    def __init__(self) -> None:
        self.seconds, self._last = 0.0, 0.0

    def lap(self, weight: float = 1) -> None:
        now = time.monotonic()
        self.seconds += weight * (now - (self._last or now))
        self._last = now


def _size(part: Entrants) -> int:
    return len(part.extract.texts.data) + 32 * len(part.tickets)


def _unfixed(extract: Extract) -> Edits:
    """No edits. Formats ask only whether there are words, so letters stand for them."""
    words = np.zeros(len(extract.texts), np.int64)
    words[:1] = count_bytes(extract.texts.data, 0xD7)
    kinds = np.int64, np.float32, np.uint8, np.uint8, np.bool_
    positions, scores, sources, rules, removes = (np.empty(0, kind) for kind in kinds)
    return Edits(positions, scores, sources, rules, removes, words)
