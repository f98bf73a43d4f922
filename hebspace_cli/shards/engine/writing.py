"""The writing side of a run: taking results in order, and publishing each shard when whole."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Protocol

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.steps import Job, Result, changed, results_of
from hebspace_cli.shards.engine.work import Fixed
from hebspace_cli.shards.files import hub_commits
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.files.drafts import Draft
from hebspace_cli.shards.files.failures import EndOfRun, errors_named
from hebspace_cli.shards.files.names import STANDARD
from hebspace_cli.shards.formats.batches import Writer
from hebspace_cli.shards.review.changes import Change
from hebspace_cli.shards.review.counting import Count
from hebspace_cli.shards.review.tally import Tally

if TYPE_CHECKING:
    from hebspace_cli.shards.engine.ledger import Ledger

PUBLISHERS = 4  # syncs and uploads wait on the disk or network, so several go at once


class Observer(Protocol):
    """Hears of a run as it goes, always on the thread that started it."""

    def start(self, input_bytes: int | None) -> None: ...

    def advance(self, input_bytes: int) -> None: ...

    def show(self, changes: Sequence[Change]) -> None: ...

    def had_bad_rows(self, shard: Shard, tally: Tally) -> None: ...

    def failed(self, error: HebspaceError) -> None: ...


@dataclass
class Written:
    total: Tally = field(default_factory=Tally)  # of the finished shards
    finished: list[Shard] = field(default_factory=list)
    failed: int = 0

    def add(self, other: "Written") -> None:
        self.total.add(other.total)
        self.finished += other.finished
        self.failed += other.failed


class ShardFiles(ExitStack):
    """One shard's drafts. Closing it discards whatever has not been published."""

    tally: Tally  # set when its last batch is written

    def __init__(self, shard: Shard, ledger: "Ledger | None") -> None:
        super().__init__()
        self.shard, self.counted, self._ledger = shard, Count(), ledger
        self.outcome: SimpleQueue[BaseException | None] = SimpleQueue()  # of publishing
        self.is_open = False
        self._writer: Writer | None = None
        self._log: Draft | None = None

    def open(self, job: Job) -> None:
        assert job.source
        shard, self.is_open, self._is_pipe = self.shard, True, job.is_pipe
        if shard.target:
            self._output = Compressor(self.enter_context(Draft(shard.target, shard.readers)))
            self._writer = job.source.writer(self._output)
            self.callback(self._writer.abandon)
        if self._ledger and self._ledger.wanted.log:
            self._log = self.enter_context(Draft(self._ledger.log_part(shard), shard.readers))

    def write(self, fixed: Fixed) -> None:
        self.counted.add(fixed.counted)
        if self._writer:
            self._writer.write(fixed.spliced)
        if self._log:
            self._log.write(fixed.log)

    def end_line(self) -> None:
        """Or the next shard's first row would be joined to this one's last."""
        if self.shard.target == STANDARD and self._output.mid_line:
            self._output.write(b"\n")

    def publish(self) -> None:
        with errors_named(self.shard.label):
            if self._writer:
                self._writer.finish()
                # This writer copies columns from the input, well after its text was read.
                if self.shard.format == "parquet" and (error := changed(self.shard, self._is_pipe)):
                    raise error
                self._output.publish()
            if self._log:
                self._log.publish()
            if self._ledger:
                hub_commits.once_stored(partial(self._ledger.remember, self.shard, self.tally))


class RunWriter:
    """Writes shard after shard. One that fails is reported, and the next one starts."""

    def __init__(
        self,
        observer: Observer,
        ledger: "Ledger | None" = None,
        log: Callable[[Job, Fixed], None] | None = None,
        limit: int | None = None,
    ) -> None:
        self._observer, self._ledger, self._log, self._changes_left = observer, ledger, log, limit
        self._publishing: deque[ShardFiles] = deque()
        self._queue: SimpleQueue[ShardFiles | None] = SimpleQueue()
        self._written = Written()

    def write(self, jobs: Sequence[Job], results: Iterator[Result], every_field: bool) -> Written:
        """`every_field`: whether each shard must have all the fields, or one is enough."""
        publishers = range(min(PUBLISHERS, len(jobs)))
        for _ in publishers:
            Thread(target=self._publish, name="hebspace-publisher", daemon=True).start()
        try:
            for job in jobs:
                files = ShardFiles(job.shard, self._ledger)
                try:
                    with errors_named(job.shard.label):
                        self._fill(files, job, results, is_last=job is jobs[-1])
                        if job.source and self._changes_left != 0:
                            job.source.check(files.tally, every_field)
                    self._publishing.append(files)
                    self._queue.put(files)
                except BaseException as error:
                    files.close()
                    self._fail(job.shard, error)
                job.dropped, job.source = True, None
                self._settle(at_most=2 * PUBLISHERS)
                if self._changes_left == 0:
                    break
            self._settle(at_most=0)
            self._written.total.trim()
            return self._written
        finally:
            while self._publishing:
                self._publishing.pop().close()
            for _ in publishers:
                self._queue.put(None)

    def _fill(self, files: ShardFiles, job: Job, results: Iterator[Result], is_last: bool) -> None:
        progress = 0
        for fixed in results_of(job, results):
            if not files.is_open:
                files.open(job)
            files.write(fixed)
            if self._log:
                self._log(job, fixed)
            self._observer.advance(fixed.progress - progress)
            progress = fixed.progress
            if fixed.changes and self._show(fixed.changes) == 0:
                break
            if self._publishing:
                self._settle(at_most=len(self._publishing))
        if not files.is_open:
            files.open(job)
        if not is_last:
            files.end_line()
        files.tally = files.counted.tally()

    def _show(self, changes: list[Change]) -> int | None:
        """Returns how many more --limit allows."""
        self._observer.show(shown := changes[: self._changes_left])
        if self._changes_left:
            self._changes_left -= len(shown)
        return self._changes_left

    def _publish(self) -> None:
        while files := self._queue.get():
            try:
                if files in self._publishing:  # or else the run has stopped
                    files.publish()
                files.outcome.put(None)
            except BaseException as error:
                files.outcome.put(error)

    def _settle(self, at_most: int) -> None:
        """Report the shards whose publishing has ended, waiting until `at_most` are left."""
        waiting = self._publishing
        while waiting and (len(waiting) > at_most or not waiting[0].outcome.empty()):
            error = waiting[0].outcome.get()
            files = waiting.popleft()
            files.close()
            if error:
                self._fail(files.shard, error)
            else:
                self._written.add(Written(files.tally, [files.shard]))
                if files.tally.bad_rows:
                    self._observer.had_bad_rows(files.shard, files.tally)

    def _fail(self, shard: Shard, error: BaseException) -> None:
        if isinstance(error, EndOfRun) or not isinstance(error, HebspaceError):
            raise error
        self._written.failed += 1
        self._observer.failed(error)
        if self._ledger:
            with suppress(HebspaceError):  # the first error is the one to read
                self._ledger.remember(shard, None)
