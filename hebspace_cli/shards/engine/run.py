"""A whole run of `fix`: plan, skip what is finished, fix the rest, write the logs."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any

from hebspace_cli import __version__
from hebspace_cli.errors import HebspaceError
from hebspace_cli.fixer import Fixer
from hebspace_cli.shards.engine.clashes import refuse_clashes
from hebspace_cli.shards.engine.ledger import Ledger, default_folder
from hebspace_cli.shards.engine.plan import Plan, Shard, make_plan
from hebspace_cli.shards.engine.pool import OrderedPool
from hebspace_cli.shards.engine.work import Job, Wanted, tasks
from hebspace_cli.shards.engine.writing import Observer, RunWriter
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.drafts import Draft, sweep
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.shards.review.logs import LogFiles, Logs, publish_from_ledger
from hebspace_cli.shards.review.tally import Tally


@dataclass(frozen=True)
class Request:
    inputs: Sequence[str]
    output: str | None  # None shows a diff instead
    reading: Reading = field(default_factory=Reading)
    logs: Logs = field(default_factory=Logs)
    limit: int | None = None
    workers: int = 1
    rank: int = 0
    world_size: int = 1
    resume_folder: str | None = None


@dataclass(frozen=True)
class Outcome:
    total: Tally  # of the shards that this run finished
    finished: int
    skipped: int
    failed: int


def run(request: Request, fixer: Fixer, observer: Observer) -> Outcome:
    plan = make_plan(request.inputs, request.output, request.reading.format)
    logs = request.logs.for_rank(request.rank)
    refuse_clashes(plan, logs.names)
    fixer.load()
    settings = {"hebspace": __version__, **fixer.describe(), **asdict(request.reading)}
    wanted = Wanted(bool(logs.edits), bool(logs.report), request.output is None, request.limit)
    ledger = _open_ledger(request, plan, settings, wanted)
    ours = plan.shards[request.rank :: request.world_size]
    skipped, fields = set(), set[str]()
    for shard, tally in ledger.finished(ours) if ledger else ():
        skipped.add(shard)
        fields |= tally.fields
    to_do = [shard for shard in ours if shard not in skipped]
    # Another rank may be writing a log that all ranks share.
    shared = set(request.logs.names) if request.world_size > 1 else set()
    sweep([*_files_of(ours, ledger), *(name for name in logs.names if name not in shared)])

    # A log with nowhere to go should fail now, not a night later.
    for name in logs.names:
        if not storage.is_stream(name):
            Draft(name).discard()

    with ExitStack() as drafts:
        files = LogFiles(Logs() if ledger else logs, drafts)
        log = None if ledger else files.write_edits
        writer = RunWriter(observer, ledger, log, request.limit, every_field=len(plan.shards) == 1)
        jobs = [Job(shard) for shard in to_do]
        streams = any(storage.is_stream(shard.source) for shard in to_do)
        observer.start(None if streams else sum(shard.size for shard in to_do))
        with OrderedPool(tasks(jobs, fixer, request.reading, wanted), request.workers) as pool:
            writer.write(jobs, chain.from_iterable(pool))
        if not ledger and not writer.failures:
            files.publish(writer.total, settings, plan.shards, writer.finished)
    if ledger:
        publish_from_ledger(request.logs, request.rank, ledger, plan.shards, ours)
    if request.world_size == 1 and not request.limit and not writer.failures:
        _refuse_unused(request.reading.fields, fields | writer.total.fields)
    return Outcome(writer.total, len(writer.finished), len(skipped), len(writer.failures))


def _open_ledger(
    request: Request, plan: Plan, settings: dict[str, Any], wanted: Wanted
) -> Ledger | None:
    if not plan.folder:
        if request.world_size > 1 or request.resume_folder:
            raise HebspaceError("--world-size and --resume-dir need an output folder: -o FOLDER/")
        return None
    ledger = Ledger(request.resume_folder or default_folder(plan.folder), settings, wanted)
    ledger.create()
    return ledger


def _files_of(shards: Sequence[Shard], ledger: Ledger | None) -> list[str]:
    targets = [shard.target for shard in shards if shard.target]
    return targets + [ledger.log_part(shard) for shard in shards if ledger and ledger.wanted.log]


def _refuse_unused(fields: Sequence[str], present: set[str]) -> None:
    """A shard may lack one of several fields. If all of them do, it is a slip of the pen."""
    if present and (unused := [field for field in fields if field not in present]):
        raise HebspaceError(
            f"no row of any shard has text in the field {unused[0]!r}; "
            "correct --field and run the command again"
        )
