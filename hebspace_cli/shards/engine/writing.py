"""The writing side of a run: taking results in order, and publishing each shard when whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct, field

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.publishing import Publisher, ShardFiles
from hebspace_cli.shards.engine.steps import Job, Result, results_of
from hebspace_cli.shards.engine.work import Fixed
from hebspace_cli.shards.files.failures import EndOfRun, errors_named
from hebspace_cli.shards.review.changes import Change
from hebspace_cli.shards.review.tally import Tally

if TYPE_CHECKING:
    from hebspace_cli.shards.engine.ledger import Ledger


class Observer(Protocol):
    """Hears of a run as it goes, always on the thread that started it."""

    def start(self, input_bytes: int | None) -> None: ...

    def advance(self, input_bytes: int) -> None: ...

    def show(self, changes: Sequence[Change]) -> None: ...

    def had_bad_rows(self, shard: Shard, tally: Tally) -> None: ...

    def failed(self, error: HebspaceError) -> None: ...


class Written(Struct):
    total: Tally = field(default_factory=Tally)  # of the finished shards
    finished: list[Shard] = field(default_factory=list)
    failed: int = 0

    def add(self, other: "Written") -> None:
        self.total.add(other.total)
        self.finished += other.finished
        self.failed += other.failed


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
        self._publisher = Publisher()
        self._written = Written()

    def write(
        self, jobs: Sequence[Job], tasks: Iterable[list[Result]], every_field: bool
    ) -> Written:
        """`every_field`: whether each shard must have all the fields, or one is enough."""
        results = self._each(tasks)
        with self._publisher:
            for job in jobs:
                files = ShardFiles(job.shard, self._ledger)
                try:
                    with errors_named(job.shard.label):
                        self._fill(files, job, results, is_last=job is jobs[-1])
                        if job.source and self._changes_left != 0:
                            job.source.check(files.tally, every_field)
                    self._publisher.add(files)
                except BaseException as error:
                    files.close()
                    self._fail(job.shard, error)
                job.dropped, job.source = True, None
                self._settle()
                if self._changes_left == 0:
                    break
            self._publisher.send()
            self._settle(everything=True)
        self._written.total.trim()
        return self._written

    def _each(self, tasks: Iterable[list[Result]]) -> Iterator[Result]:
        for results in tasks:
            yield from results
            self._publisher.send()  # no whole shard waits for the next task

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
            self._settle()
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

    def _settle(self, everything: bool = False) -> None:
        for files in self._publisher.ended(everything):
            if files.error:
                self._fail(files.shard, files.error)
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
