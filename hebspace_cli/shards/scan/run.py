"""A whole scan: draw a sample, fix it, and describe what was found."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from hebspace_cli.errors import HebspaceError
from hebspace_cli.fixer import Fixer
from hebspace_cli.shards.engine.clashes import refuse_clashes
from hebspace_cli.shards.engine.logs import names_left
from hebspace_cli.shards.engine.plan import Plan, Shard, make_plan
from hebspace_cli.shards.engine.run import files_read, refuse_unused, settings_of
from hebspace_cli.shards.engine.work import Wanted, Work
from hebspace_cli.shards.engine.writing import Observer
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.files.drafts import Draft, sweep
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.shards.formats.registry import format_of
from hebspace_cli.shards.review.report import render
from hebspace_cli.shards.review.rows import NO_VALUE
from hebspace_cli.shards.review.stats import (
    Stats,
    describe_group,
    describe_groups,
    make_stats,
    rate,
)
from hebspace_cli.shards.scan import row_file
from hebspace_cli.shards.scan.passes import Findings, Scanner


class Request(NamedTuple):
    inputs: Sequence[str]
    reading: Reading
    workers: int
    keep_file: str | None
    sample: int | None  # None reads every row
    seed: int
    report: str | None
    rows: str | None


class Outcome(NamedTuple):
    plan: Plan
    stats: Stats
    seconds: float  # about how long `fix` would take


def scan(request: Request, fixer: Fixer, observer: Observer) -> Outcome:
    reading, by = request.reading, request.reading.by
    plan = make_plan(request.inputs, None, reading.format)
    names = [name for name in (request.report, request.rows) if name]
    refuse_clashes(plan, names, files_read(fixer, request.keep_file))
    row_file.check_name(request.rows or "")
    sweep(names)
    work = Work(fixer, reading, Wanted(groups=True, examples=bool(request.report)), fixer.find)
    with ExitStack() as drafts:
        report, output = (
            Compressor(drafts.enter_context(Draft(name, plan.readers))) if name else None
            for name in (request.report, request.rows)
        )
        as_parquet = format_of(request.rows or "") == "parquet"
        rows = output and (row_file.ParquetRows if as_parquet else row_file.JsonRows)(
            output, bool(by)
        )
        scanner = Scanner(
            plan.shards, work, request.workers, observer, rows.write if rows else None
        )
        found = scanner.sample(request.sample, request.seed) if request.sample else scanner.all()
        if len(found.finished) == len(plan.shards):
            refuse_unused(reading.fields, found.total.fields)
        if by and list(found.total.groups) == [NO_VALUE]:
            raise HebspaceError(f"no scanned row has a value in the field {by!r}; correct --by")
        stats = _describe(found, work, plan.shards)
        if report and found.finished:
            report.write(render(stats, found.total).encode())
            report.publish()
        if rows and found.finished:
            rows.publish()
    return Outcome(plan, stats, found.seconds)


def _describe(found: Findings, work: Work, shards: Sequence[Shard]) -> Stats:
    """The stats of `fix`, and what a scan adds."""

    def with_interval(group: Stats, name: str | None) -> Stats:
        bounds = found.intervals.get(name) if group["words"] else None
        return group | {"interval": bounds and [rate(count, group["words"]) for count in bounds]}

    whole = with_interval(describe_group(found.total.all_groups()), None)
    unfinished = names_left(shards, found.finished)
    stats = make_stats(found.total, settings_of(work), None, len(shards), unfinished)
    del stats["first_bad_rows"]  # a row that was reached by seeking has no number
    return {
        "format": stats["format"],
        **whole,
        "sampled_share": found.share,
        "estimated_rows": found.estimated_rows,
        **stats,
        "by": work.reading.by,
        "groups": [with_interval(group, group["name"]) for group in describe_groups(found.total)],
    }
