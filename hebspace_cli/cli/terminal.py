"""What a run shows as it goes: progress, bad rows, failures, a diff and a summary."""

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
from hebspace_cli.shards.files.names import STANDARD
from hebspace_cli.shards.review.changes import Change, visible
from hebspace_cli.shards.review.stats import describe_groups
from hebspace_cli.shards.review.tables import counted, group_lines
from hebspace_cli.shards.review.tally import Tally

BAD_ROWS_SHOWN = 10  # of each shard
# By whether the edit removes a space.
MARKS = (("\N{OPEN BOX}", "green"), ("\N{ERASE TO THE LEFT}", "red"))


def write_out(data: bytes) -> None:
    with Draft(STANDARD) as output:
        output.write(data)


class Terminal:
    def __init__(self, inputs: Sequence[str], fills_screen: bool = False) -> None:
        self._inputs, self._fills_screen = inputs, fills_screen
        self._bar: Any = None

    def start(self, input_bytes: int | None) -> None:
        if not self._inputs and os.isatty(0):
            self.say("Reading standard input; Ctrl-D ends it. For files, see --help.")
        if sys.stderr.isatty() and not self._fills_screen:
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
        to_screen = os.isatty(1)
        marks = [click.style(m, fg=color, reverse=True) if to_screen else m for m, color in MARKS]
        lines = (
            visible(f"{c.place}: {c.field}: " if c.field else f"{c.place}: ")
            + (f"rule {c.score:.2f} {c.rule}" if c.rule else f"model {c.score:.2f}")
            + f"\t{visible(c.before)}{marks[c.removes]}{visible(c.after)}\n"
            for c in changes
        )
        write_out("".join(lines).encode())

    def had_bad_rows(self, shard: Shard, tally: Tally) -> None:
        """A scan's table counts the bad rows."""

    def failed(self, error: HebspaceError) -> None:
        self.say(f"Error: {error}")

    def say(self, line: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        click.echo(visible(line), err=True)


class FixTerminal(Terminal):
    def __init__(self, request: Request) -> None:
        super().__init__(request.inputs, request.output in (None, STANDARD) and os.isatty(1))
        self._request, self._started = request, time.monotonic()

    def had_bad_rows(self, shard: Shard, tally: Tally) -> None:
        for _, row, cause in tally.bad_rows[:BAD_ROWS_SHOWN]:
            self.say(f"{shard.label}:{row}: {cause}; copied as it is")
        if (more := tally.counts["bad_rows"] - BAD_ROWS_SHOWN) > 0:
            self.say(f"{shard.label}: and {counted(more, 'more bad row')}; --stats lists more")

    def summarize(self, outcome: Outcome, tidy: bool) -> None:
        request, total, counts = self._request, outcome.total, outcome.total.counts
        if request.reading.by and total.groups:
            for line in group_lines(describe_groups(total), request.reading.by, tidy):
                self.say(line)
        shards = outcome.finished + outcome.skipped + outcome.failed
        if shards != 1 or outcome.skipped:
            self.say(
                f"{counted(shards, 'shard')}: {outcome.finished:,} done, "
                f"{outcome.skipped:,} already finished, {outcome.failed:,} failed."
            )
        if not outcome.finished:
            return
        seconds, megabytes = time.monotonic() - self._started, counts["text_bytes"] / 1e6
        insert, remove = ("Inserted", "removed") if request.output else ("Would insert", "remove")
        by_rules = counts["inserted"] - counts["model"]
        notes = [
            f"{insert} {counted(counts['inserted'], 'space')} "
            f"({by_rules:,} by rules, {counts['model']:,} by the model) "
            + (f"and {remove} {counts['removed']:,} " if tidy else "")
            + f"in {counts['rows_changed']:,} of {counted(counts['rows'], 'row')}"
        ]
        if total.refused:
            notes.append(f"filters refused {total.refused:,}")
        if counts["rows_without_text"]:
            notes.append(f"{counted(counts['rows_without_text'], 'row')} had no text to fix")
        if counts["bad_rows"]:
            notes.append(f"{counted(counts['bad_rows'], 'bad row')} left unchanged")
        workers = counted(request.workers, "worker")
        self.say(f"{'; '.join(notes)}. {megabytes:,.1f} MB of text, {seconds:.1f} s, {workers}.")
