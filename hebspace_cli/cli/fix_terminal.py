"""What `hebspace fix` shows: progress, bad rows, failures, a diff and a summary."""

import os
import sys
import time
from collections.abc import Sequence
from typing import Any, Self

import click

from hebspace_cli.errors import HebspaceError
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.engine.run import Outcome, Request
from hebspace_cli.shards.files.drafts import Draft
from hebspace_cli.shards.files.storage import STANDARD
from hebspace_cli.shards.review.changes import Change, visible
from hebspace_cli.shards.review.tally import Tally

BAD_ROWS_SHOWN = 10  # of each shard
NEW_SPACE = "\N{OPEN BOX}"


class Terminal:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._bar: Any = None
        self._started = time.monotonic()

    def start(self, input_bytes: int | None) -> None:
        if not self._request.inputs and os.isatty(0):
            self._say("Reading standard input; Ctrl-D ends it. For files, see hebspace fix --help.")
        to_screen = self._request.output in (None, STANDARD) and os.isatty(1)
        if sys.stderr.isatty() and not to_screen:
            from tqdm import tqdm

            self._bar = tqdm(total=input_bytes, unit="B", unit_scale=True, leave=False)

    def advance(self, input_bytes: int) -> None:
        if self._bar is not None:
            self._bar.update(input_bytes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
        if isinstance(error, HebspaceError):
            raise HebspaceError(visible(str(error))) from None  # it names the corpus's files

    def show(self, changes: Sequence[Change]) -> None:
        mark = click.style(NEW_SPACE, fg="green", reverse=True) if os.isatty(1) else NEW_SPACE
        lines = (
            visible(
                f"{c.shard}:{c.row}: {c.field + ': ' if c.field else ''}{c.source} {c.score:.2f}"
            )
            + f"\t{visible(c.before)}{mark}{visible(c.after)}\n"
            for c in changes
        )
        with Draft(STANDARD) as output:
            output.write("".join(lines).encode())

    def finished(self, shard: Shard, tally: Tally) -> None:
        for _, row, cause in tally.bad_rows[:BAD_ROWS_SHOWN]:
            self._say(f"{shard.label}:{row}: {cause}; copied as it is")
        if (more := tally.counts["bad_rows"] - BAD_ROWS_SHOWN) > 0:
            self._say(f"{shard.label}: and {_count(more, 'more bad row')}; --stats lists more")

    def failed(self, error: HebspaceError) -> None:
        self._say(f"Error: {error}")

    def _say(self, line: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        click.echo(visible(line), err=True)

    def summarize(self, outcome: Outcome) -> None:
        total, counts = outcome.total, outcome.total.counts
        shards = outcome.finished + outcome.skipped + outcome.failed
        if shards != 1 or outcome.skipped:
            self._say(
                f"{_count(shards, 'shard')}: {outcome.finished:,} done, "
                f"{outcome.skipped:,} already finished, {outcome.failed:,} failed."
            )
        if not outcome.finished:
            return
        seconds, megabytes = time.monotonic() - self._started, counts["text_bytes"] / 1e6
        verb = "Inserted" if self._request.output else "Would insert"
        notes = [
            f"{verb} {_count(total.inserted, 'space')} ({counts['rule']:,} by rules, "
            f"{counts['model']:,} by the model) in {counts['rows_changed']:,} of "
            f"{_count(counts['rows'], 'row')}"
        ]
        if total.refused:
            notes.append(f"filters refused {total.refused:,}")
        if counts["rows_without_text"]:
            notes.append(f"{_count(counts['rows_without_text'], 'row')} had no text to fix")
        if counts["bad_rows"]:
            notes.append(f"{_count(counts['bad_rows'], 'bad row')} left unchanged")
        workers = _count(self._request.workers, "worker")
        self._say(f"{'; '.join(notes)}. {megabytes:,.1f} MB of text, {seconds:.1f} s, {workers}.")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
