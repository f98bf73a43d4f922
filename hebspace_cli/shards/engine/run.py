"""A whole run of `fix`: plan, skip what is finished, fix the rest, write the logs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from hebspace_cli import __version__
from hebspace_cli.errors import HebspaceError
from hebspace_cli.fixer import Fixer
from hebspace_cli.runtime.folder import bundled_path
from hebspace_cli.shards.engine.clashes import refuse_clashes
from hebspace_cli.shards.engine.finders import spread
from hebspace_cli.shards.engine.forks import can_fork
from hebspace_cli.shards.engine.logs import LogFiles, Logs, publish_from_ledger
from hebspace_cli.shards.engine.plan import Plan, Shard, make_plan
from hebspace_cli.shards.engine.pool import OrderedPool
from hebspace_cli.shards.engine.saved_datasets import copy_side_files
from hebspace_cli.shards.engine.steps import Job, bundle, input_bytes, read_steps
from hebspace_cli.shards.engine.teams import count_teams, fix_in_teams
from hebspace_cli.shards.engine.work import Wanted, Work
from hebspace_cli.shards.engine.writing import Observer, RunWriter, Written
from hebspace_cli.shards.files import hub_commits, storage
from hebspace_cli.shards.files.drafts import Draft, sweep
from hebspace_cli.shards.files.names import STANDARD, is_url
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.shards.review.tally import Tally

if TYPE_CHECKING:
    from hebspace_cli.shards.engine.ledger import Ledger


class Request(NamedTuple):
    inputs: Sequence[str]
    output: str | None  # None shows a diff instead
    may_join: bool  # whether standard output is meant for several shards, or -o was forgotten
    reading: Reading
    logs: Logs
    workers: int
    keep_file: str | None  # read already, and not to be overwritten
    limit: int | None
    rank: int
    world_size: int
    resume_folder: str | None


class Outcome(NamedTuple):
    total: Tally  # of the shards that this run finished
    finished: int
    skipped: int
    failed: int


def run(request: Request, fixer: Fixer, observer: Observer) -> Outcome:
    plan = make_plan(request.inputs, request.output, request.reading.format)
    if request.output == STANDARD and (plan.searches or len(plan.shards) > 1):
        _check_joining(plan, request)
    logs, reading = request.logs.for_rank(request.rank), request.reading
    refuse_clashes(plan, logs.names, files_read(fixer, request.keep_file))
    wanted = Wanted(
        log=bool(logs.edits),
        groups=bool(logs.report or reading.by),
        examples=bool(logs.report),
        diff=request.output is None,
        limit=request.limit,
    )
    work = Work(fixer, reading, wanted, fixer.find)
    ledger = _open_ledger(request, plan, work)
    ours = plan.shards[request.rank :: request.world_size]
    skipped, fields = set(), set[str]()
    for shard, tally in ledger.finished(ours) if ledger else ():
        skipped.add(shard.name)
        fields |= tally.fields
    # Another rank may be writing a log that all ranks share.
    shared = set(request.logs.names) if request.world_size > 1 else set()
    sweep([*_files_of(ours, ledger), *(name for name in logs.names if name not in shared)])
    # A log with nowhere to go should fail now, not a night later.
    for name in logs.names:
        if not storage.is_stream(name):
            Draft(name).discard()

    jobs = [Job(shard) for shard in ours if shard.name not in skipped]
    with ExitStack() as drafts:
        files = LogFiles(Logs() if ledger else logs, plan, drafts)
        log = (lambda _, fixed: files.write_edits(fixed.log)) if logs.edits and not ledger else None
        writer = partial(RunWriter, ledger=ledger, log=log, limit=request.limit)
        fix_jobs = partial(_fix_jobs, work, writer, len(plan.shards) == 1)
        with hub_commits.gathered(request.world_size):
            teams = count_teams(jobs, request.workers) if _is_local(jobs, ledger) else 1
            if teams > 1 and can_fork(fixer):
                try:
                    written = fix_in_teams(fix_jobs, teams, jobs, request.workers, observer)
                except BaseException:
                    # A team may have been killed, or stopped in the middle of removing its own.
                    sweep(_files_of(ours, ledger))
                    raise
            else:
                written = fix_jobs(jobs, request.workers, observer)
            if plan.side_files and not written.failed:
                copy_side_files(plan.side_files, _resume_settings(work))
        if logs.names and not ledger and not written.failed:
            files.publish(
                written.total, settings_of(work), reading.by, plan.shards, written.finished
            )
    if logs.names and ledger:
        publish_from_ledger(request.logs, request.rank, ledger, plan, ours, settings_of(work))
    if request.world_size == 1 and not request.limit and not written.failed:
        refuse_unused(reading.fields, fields | written.total.fields)
    return Outcome(written.total, len(written.finished), len(skipped), written.failed)


def _fix_jobs(
    work: Work,
    writer: Callable[[Observer], RunWriter],
    every_field: bool,
    jobs: Sequence[Job],
    workers: int,
    observer: Observer,
) -> Written:
    """All of a run's jobs, or one team's."""
    with (
        spread(work, workers, input_bytes(jobs)) as work,
        OrderedPool(bundle(read_steps(jobs, work.read), work.fix), workers) as pool,
    ):
        work.fixer.load()  # while the first batches are read
        observer.start(input_bytes(jobs))
        return writer(observer).write(jobs, pool, every_field)


def _check_joining(plan: Plan, request: Request) -> None:
    if not request.may_join:
        raise HebspaceError(
            "a folder, a glob or several inputs need -o FOLDER, or --diff; "
            "to only measure the damage, run hebspace scan"
        )
    formats = {shard.format for shard in plan.shards}
    if formats not in ({"jsonl"}, {"text"}) or request.reading.encoding != "utf-8":
        raise HebspaceError(
            "shards can share standard output only if all are JSONL, or all UTF-8 text; "
            "give -o FOLDER, or run hebspace scan"
        )


def files_read(fixer: Fixer, keep_file: str | None) -> list[Any]:
    """What a run reads besides its shards."""
    return [keep_file, fixer.model, fixer.ner_model, fixer.judge, bundled_path()]


def _is_local(jobs: Sequence[Job], ledger: "Ledger | None") -> bool:
    """Whether there is an output folder, and no store's connection that a fork would share."""
    sources = (job.shard.source for job in jobs)
    return ledger is not None and not any(map(is_url, (ledger.output, ledger.folder, *sources)))


def settings_of(work: Work) -> dict[str, Any]:
    """All that the output depends on."""
    reading = {name: value for name, value in asdict(work.reading).items() if name != "by"}
    return {"hebspace": __version__, **work.fixer.describe(), **reading}


def _resume_settings(work: Work) -> dict[str, Any]:
    # A job that is queued again may land on a node with another device, and must not start over.
    return {name: value for name, value in settings_of(work).items() if name != "device"}


def _open_ledger(request: Request, plan: Plan, work: Work) -> "Ledger | None":
    if not plan.folder:
        if request.world_size > 1 or request.resume_folder:
            raise HebspaceError("--world-size and --resume-dir need an output folder: -o FOLDER/")
        return None
    from hebspace_cli.shards.engine.ledger import Ledger

    return Ledger(plan.folder, request.resume_folder, _resume_settings(work), work)


def _files_of(shards: Sequence[Shard], ledger: "Ledger | None") -> list[str]:
    targets = [shard.target for shard in shards if shard.target]
    return targets + [ledger.log_part(shard) for shard in shards if ledger and ledger.wanted.log]


def refuse_unused(fields: Sequence[str], present: set[str]) -> None:
    """A shard may lack one of several fields. If all of them do, it is a slip of the pen."""
    if present and (unused := [field for field in fields if field not in present]):
        raise HebspaceError(
            f"no row of any shard has text in the field {unused[0]!r}; "
            "correct --field and run the command again"
        )
