"""Dividing a folder's shards among processes, each of which reads, fixes and writes its own.

One process has one reader and one writer, and opens each shard under its GIL.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.forks import Channel, Fork
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.steps import Job, input_bytes
from hebspace_cli.shards.engine.writing import Observer, Written
from hebspace_cli.shards.review.changes import Change
from hebspace_cli.shards.review.tally import Tally

FixJobs = Callable[[Sequence[Job], int, Observer], Written]  # with so many workers
WORKERS_PER_READER = 8  # what one thread can feed from compressed shards
SMALL_SHARD_BYTES = 500_000  # below this, opening and publishing shards keeps a GIL busy
FEWEST_SMALL_SHARDS = 32  # for each team, so that all end at about the same time
PROGRESS_SECONDS = 0.1


def count_teams(jobs: Sequence[Job], workers: int) -> int:
    sizes = [job.shard.size for job in jobs]
    # How many equal shares there are. A team should have two at least, or others would wait for it.
    shares = sum(sizes) // max([*sizes, 1])
    teams = min(-(-workers // WORKERS_PER_READER), shares // 2)
    if sum(sizes) < len(sizes) * SMALL_SHARD_BYTES:
        teams = max(teams, min(workers, len(sizes) // FEWEST_SMALL_SHARDS, shares // 4))
    return max(teams, 1)


def _divide(jobs: Sequence[Job], teams: int) -> list[list[Job]]:
    """Each goes to the team with the least so far, the largest first."""
    loads, owners = [0] * teams, {}
    for job in sorted(jobs, key=lambda job: -job.shard.size):
        owners[job] = team = loads.index(min(loads))
        loads[team] += job.shard.size + 1
    return [[job for job in jobs if owners[job] == team] for team in range(teams)]


def fix_in_teams(
    fix_jobs: FixJobs, teams: int, jobs: Sequence[Job], workers: int, observer: Observer
) -> Written:
    news: SimpleQueue[Any] = SimpleQueue()
    whole = Written()
    with ExitStack() as started:
        forks = [
            started.enter_context(Fork(partial(_work, fix_jobs, share, (workers + team) // teams)))
            for team, share in enumerate(_divide(jobs, teams))
        ]
        for fork in forks:
            Thread(target=_listen, args=(fork, news), name="hebspace-team", daemon=True).start()
        observer.start(input_bytes(jobs))
        while teams:
            if isinstance(message := news.get(), Exception):
                raise message
            if isinstance(message, Written):
                whole.add(message)
                teams -= 1
            else:
                getattr(observer, message[0])(*message[1:])
    whole.total.trim()
    return whole


def _listen(fork: Fork, news: SimpleQueue[Any]) -> None:
    try:
        while not isinstance(message := fork.receive(), Written):
            news.put(message)
        news.put(message)
    except Exception as error:
        news.put(error)


def _work(fix_jobs: FixJobs, jobs: Sequence[Job], workers: int, channel: Channel) -> None:
    channel.send(fix_jobs(jobs, workers, _Relay(channel)))


class _Relay:
    """A team's observer, which sends its calls to the real one."""

    def __init__(self, channel: Channel) -> None:
        self._send, self._unsent_bytes, self._due = channel.send, 0, 0.0

    def start(self, input_bytes: int | None) -> None:
        """The real one has heard of the whole run."""

    def advance(self, input_bytes: int) -> None:
        self._unsent_bytes += input_bytes
        if (now := time.monotonic()) >= self._due:
            self._send(("advance", self._unsent_bytes))
            self._unsent_bytes, self._due = 0, now + PROGRESS_SECONDS

    def show(self, changes: Sequence[Change]) -> None:
        self._send(("show", changes))

    def had_bad_rows(self, shard: Shard, tally: Tally) -> None:
        self._send(("had_bad_rows", shard, tally))

    def failed(self, error: HebspaceError) -> None:
        self._send(("failed", error))
