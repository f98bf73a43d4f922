"""The files that describe a run: the edit log, the stats and the report."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from hebspace_cli.shards.engine.plan import Plan, Shard
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.files.drafts import Draft
from hebspace_cli.shards.files.failures import errors_named
from hebspace_cli.shards.files.names import is_url
from hebspace_cli.shards.review.tally import Tally
from hebspace_cli.text.batch import BATCH_BYTES

if TYPE_CHECKING:
    from hebspace_cli.shards.engine.ledger import Ledger

RANK = "{rank}"


class Logs(NamedTuple):
    """File names. One that holds `{rank}` covers that rank's shards; any other, the corpus."""

    edits: str | None = None
    stats: str | None = None
    report: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in self if name]

    def for_rank(self, rank: int) -> "Logs":
        return Logs(*(name and name.replace(RANK, str(rank)) for name in self))

    def only(self, per_rank: bool) -> "Logs":
        return Logs(*(name if name and (RANK in name) == per_rank else None for name in self))


class LogFiles:
    """The logs as drafts, which `drafts` discards unless they are published."""

    def __init__(self, logs: Logs, plan: Plan, drafts: ExitStack) -> None:
        self._edits, self._stats, self._report = (
            Compressor(drafts.enter_context(Draft(name, plan.readers))) if name else None
            for name in logs
        )

    def write_edits(self, lines: bytes) -> None:
        if self._edits and lines:
            self._edits.write(lines)

    def publish(
        self,
        total: Tally,
        settings: Mapping[str, Any],
        by: str | None,
        shards: Sequence[Shard],
        finished: Sequence[Shard],
    ) -> None:
        from hebspace_cli.shards.review.stats import encode, make_stats

        stats = make_stats(total, settings, by, len(shards), names_left(shards, finished))
        if self._stats:
            self._stats.write(encode(stats))
        if self._report:
            from hebspace_cli.shards.review.report import render

            self._report.write(render(stats, total).encode())
        for file in filter(None, (self._edits, self._stats, self._report)):
            file.publish()


def names_left(shards: Sequence[Shard], finished: Sequence[Shard]) -> list[str]:
    done = {shard.name for shard in finished}
    return [shard.name for shard in shards if shard.name not in done]


def publish_from_ledger(
    logs: Logs,
    rank: int,
    ledger: "Ledger",
    plan: Plan,
    ours: Sequence[Shard],
    settings: Mapping[str, Any],
) -> None:
    """Write the logs from the records, so that earlier runs and other ranks are in them."""

    def publish(logs: Logs, shards: Sequence[Shard], read: Sequence[Shard]) -> set[str]:
        total, finished = Tally(), []
        with ExitStack() as drafts:
            files = LogFiles(logs, plan, drafts)
            for shard, tally in ledger.finished(read):
                total.add(tally)
                finished.append(shard)
                if logs.edits:
                    name = ledger.log_part(shard)
                    with errors_named(name), storage.open_input(name) as part:
                        for lines in iter(partial(part.read, BATCH_BYTES), b""):
                            files.write_edits(lines)
            total.trim()
            files.publish(total, settings, ledger.by, shards, finished)
        return {shard.name for shard in finished}

    def readable() -> Sequence[Shard]:
        """In a store each record is a request, so only the last rank to end reads them all."""
        early = is_url(ledger.folder) and not ledger.all_tried(plan.shards)
        return ours if early else plan.shards

    if (own := logs.only(per_rank=True)).names:
        publish(own.for_rank(rank), ours, ours)
    while (shared := logs.only(per_rank=False)).names:
        covered = publish(shared, plan.shards, readable())
        # A rank that ended meanwhile may have published a fuller log, which ours just replaced.
        missing = [shard for shard in readable() if shard.name not in covered]
        if not missing or not any(ledger.finished(missing)):
            break
