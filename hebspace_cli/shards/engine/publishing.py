"""Giving whole shards their names, on threads that wait for the disk or the network."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, NamedTuple, Self

from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.steps import Job, changed
from hebspace_cli.shards.engine.work import Fixed
from hebspace_cli.shards.files import hub_commits
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.files.drafts import Draft
from hebspace_cli.shards.files.failures import errors_named
from hebspace_cli.shards.files.names import STANDARD, is_url
from hebspace_cli.shards.formats.batches import Writer
from hebspace_cli.shards.review.counting import Count
from hebspace_cli.shards.review.tally import Tally

if TYPE_CHECKING:
    from hebspace_cli.shards.engine.ledger import Ledger

THREADS = 4
LARGEST_GROUP = 16  # each shard holds up to two files open, and some systems allow only 256


class ShardFiles(ExitStack):
    """One shard's drafts. Closing it discards whatever has not been published."""

    tally: Tally  # set when its last batch is written

    def __init__(self, shard: Shard, ledger: "Ledger | None") -> None:
        super().__init__()
        self.shard, self.counted, self._ledger = shard, Count(), ledger
        self.error: BaseException | None = None  # of publishing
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

    def finish(self) -> None:
        if self._writer:
            self._writer.finish()
            # This writer copies columns from the input, well after its text was read.
            if self.shard.format == "parquet" and (error := changed(self.shard, self._is_pipe)):
                raise error
            self._output.finish()
            self._output.draft.start_saving()
        if self._log:
            self._log.start_saving()

    def publish(self) -> None:
        if self._writer:
            self._output.draft.publish()
        if self._log:
            self._log.publish()

    def remember(self) -> None:
        if self._ledger:
            hub_commits.once_stored(partial(self._ledger.remember, self.shard, self.tally))


class Group(NamedTuple):
    shards: list[ShardFiles]
    done: SimpleQueue[None]


class Publisher:
    """Small shards go in groups, so that the disk saves them together and threads seldom wake."""

    def __init__(self) -> None:
        self._gathered: list[ShardFiles] = []
        self._sent: deque[Group] = deque()
        self._queue: SimpleQueue[Group | None] = SimpleQueue()
        self._threads, self._closed = 0, False

    def add(self, files: ShardFiles) -> None:
        self._gathered.append(files)
        if len(self._gathered) == LARGEST_GROUP or is_url(files.shard.target or ""):
            self.send()

    def send(self) -> None:
        """Start on those added so far."""
        if self._gathered:
            self._sent.append(group := Group(self._gathered, SimpleQueue()))
            self._gathered = []
            self._queue.put(group)
            if self._threads < THREADS:
                self._threads += 1
                Thread(target=self._work, name="hebspace-publisher", daemon=True).start()

    def ended(self, everything: bool = False) -> Iterator[ShardFiles]:
        """In order, closed. It waits for `everything`, or while more are sent than threads take."""
        sent = self._sent
        while sent and (everything or len(sent) > THREADS or not sent[0].done.empty()):
            sent[0].done.get()
            for files in sent[0].shards:
                files.close()
            yield from sent.popleft().shards

    def _work(self) -> None:
        while group := self._queue.get():
            for step in (ShardFiles.finish, ShardFiles.publish, ShardFiles.remember):
                for files in group.shards:
                    try:
                        with errors_named(files.shard.label):
                            if not (files.error or self._closed):
                                step(files)
                    except BaseException as error:
                        files.error = error
            group.done.put(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for shards in (self._gathered, *(group.shards for group in self._sent)):
            for files in shards:
                files.close()
        for _thread in range(self._threads):
            self._queue.put(None)
