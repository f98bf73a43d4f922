"""The writing side of a run: taking results in order, and publishing each shard when whole."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Protocol

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.ledger import Ledger
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.work import Fixed, Job, Result
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.files.drafts import Draft
from hebspace_cli.shards.files.failures import DiskFull, errors_named
from hebspace_cli.shards.formats.batches import Writer
from hebspace_cli.shards.review.changes import Change
from hebspace_cli.shards.review.tally import Tally

PUBLISHERS = 4  # syncs and uploads wait on the disk or network, so several go at once


class Observer(Protocol):
    """Hears of a run as it goes, always on the thread that started it."""

    def start(self, input_bytes: int | None) -> None: ...

    def advance(self, input_bytes: int) -> None: ...

    def show(self, changes: Sequence[Change]) -> None: ...

    def finished(self, shard: Shard, tally: Tally) -> None: ...

    def failed(self, error: HebspaceError) -> None: ...


class ShardFiles(ExitStack):
    """One shard's drafts. Closing it discards whatever has not been published."""

    def __init__(self, shard: Shard, ledger: Ledger | None) -> None:
        super().__init__()
        self.shard, self.tally, self._ledger = shard, Tally(), ledger
        self._writer: Writer | None = None
        self._log: Draft | None = None

    def open(self, job: Job) -> None:
        assert job.source
        if self.shard.target:
            self._output = Compressor(self.enter_context(Draft(self.shard.target)))
            self._writer = job.source.writer(self._output)
            self.callback(self._writer.abandon)
        if self._ledger and self._ledger.wanted.log:
            self._log = self.enter_context(Draft(self._ledger.log_part(self.shard)))

    def write(self, fixed: Fixed) -> None:
        self.tally.add(fixed.tally)
        if self._writer:
            self._writer.write(fixed.spliced)
        if self._log:
            self._log.write(fixed.log)

    def publish(self) -> None:
        with errors_named(self.shard.label):
            if self._writer:
                self._writer.finish()
                self._output.publish()
            if self._log:
                self._log.publish()
            if self._ledger:
                self._ledger.remember(self.shard, self.tally)


@dataclass
class RunWriter:
    """Writes shard after shard. One that fails is reported, and the next one starts."""

    observer: Observer
    ledger: Ledger | None
    log: Callable[[bytes], None] | None  # takes the edit log, when no ledger keeps it in parts
    changes_left: int | None  # before --limit ends the run
    every_field: bool  # whether each shard must have all the fields, or one is enough
    total: Tally = field(default_factory=Tally)  # of the finished shards
    finished: list[Shard] = field(default_factory=list)
    failures: list[HebspaceError] = field(default_factory=list)
    _publishing: deque[tuple[ShardFiles, Future]] = field(default_factory=deque)

    def write(self, jobs: Sequence[Job], results: Iterator[Result]) -> None:
        publishers = ThreadPoolExecutor(PUBLISHERS, "hebspace-publisher")
        try:
            for job in jobs:
                with ExitStack() as unpublished:
                    files = unpublished.enter_context(ShardFiles(job.shard, self.ledger))
                    try:
                        with errors_named(job.shard.label):
                            self._fill(files, job, results)
                        self._publishing.append((files, publishers.submit(files.publish)))
                        unpublished.pop_all()
                    except HebspaceError as error:
                        self._fail(error)
                job.dropped, job.source = True, None
                self._settle(at_most=2 * PUBLISHERS)
                if self.changes_left == 0:
                    break
            self._settle(at_most=0)
        finally:
            publishers.shutdown(wait=False, cancel_futures=True)
            for files, _ in self._publishing:
                files.close()

    def _fill(self, files: ShardFiles, job: Job, results: Iterator[Result]) -> None:
        progress = 0
        # Results of another job are what a failed one left in the pool.
        for index, fixed in enumerate(fixed for owner, fixed in results if owner is job):
            if isinstance(fixed, Exception):
                raise fixed
            if index == 0:
                files.open(job)
            if fixed is None:
                break
            files.write(fixed)
            if self.log:
                self.log(fixed.log)
            self.observer.advance(fixed.progress - progress)
            progress = fixed.progress
            self._show(fixed.changes)
            if self.changes_left == 0:
                return
            self._settle(at_most=len(self._publishing))
        assert job.source
        job.source.check(files.tally, self.every_field)

    def _show(self, changes: list[Change]) -> None:
        if shown := changes[: self.changes_left]:
            self.observer.show(shown)
        if self.changes_left:
            self.changes_left -= len(shown)

    def _settle(self, at_most: int) -> None:
        """Report the shards whose publishing has ended, waiting until `at_most` are left."""
        waiting = self._publishing
        while waiting and (len(waiting) > at_most or waiting[0][1].done()):
            files, outcome = waiting[0]
            try:
                outcome.result()
                self.total.add(files.tally)
                self.finished.append(files.shard)
                self.observer.finished(files.shard, files.tally)
            except HebspaceError as error:
                self._fail(error)
            files.close()
            waiting.popleft()

    def _fail(self, error: HebspaceError) -> None:
        if isinstance(error, DiskFull):
            raise error
        self.failures.append(HebspaceError(str(error)))  # a traceback would keep its batch alive
        self.observer.failed(error)
