"""The files that describe a run: the edit log, the stats and the report."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

from hebspace_cli.edits import MODEL, SOURCES
from hebspace_cli.shards.engine.ledger import Ledger
from hebspace_cli.shards.engine.plan import Shard
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.shards.files.drafts import Draft
from hebspace_cli.shards.files.failures import errors_named
from hebspace_cli.shards.formats.batches import BATCH_BYTES
from hebspace_cli.shards.review.tally import SCORE_BINS, Tally

STATS_FORMAT = 1
RANK = "{rank}"
TOTALS = ("rows", "rows_changed", "rows_without_text", "bad_rows", "text_bytes", "words")


@dataclass(frozen=True)
class Logs:
    """File names. One that holds `{rank}` covers that rank's shards; any other, the corpus."""

    edits: str | None = None
    stats: str | None = None
    report: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in astuple(self) if name]

    def for_rank(self, rank: int) -> "Logs":
        return Logs(*(name and name.replace(RANK, str(rank)) for name in astuple(self)))

    def only(self, per_rank: bool) -> "Logs":
        others = [key for key, name in vars(self).items() if name and (RANK in name) != per_rank]
        return replace(self, **dict.fromkeys(others))


class LogFiles:
    """The logs as drafts, which `drafts` discards unless they are published."""

    def __init__(self, logs: Logs, drafts: ExitStack) -> None:
        self._edits, self._stats, self._report = (
            Compressor(drafts.enter_context(Draft(name))) if name else None
            for name in astuple(logs)
        )

    def write_edits(self, lines: bytes) -> None:
        if self._edits and lines:
            self._edits.write(lines)

    def publish(
        self,
        total: Tally,
        settings: Mapping[str, Any],
        shards: Sequence[Shard],
        finished: Sequence[Shard],
    ) -> None:
        stats = make_stats(total, settings, shards, finished)
        if self._stats:
            text = json.dumps(stats, indent=2, ensure_ascii=False) + "\n"
            # A file name that is not UTF-8 holds lone surrogates: this makes them JSON escapes.
            self._stats.write(text.encode("utf-8", "backslashreplace"))
        if self._report:
            from hebspace_cli.shards.review.report import render

            self._report.write(render(stats, total).encode())
        for file in filter(None, (self._edits, self._stats, self._report)):
            file.publish()


def publish_from_ledger(
    logs: Logs, rank: int, ledger: Ledger, corpus: Sequence[Shard], ours: Sequence[Shard]
) -> None:
    """Write the logs from the records, so that earlier runs and other ranks are in them."""
    if (own := logs.only(per_rank=True)).names:
        _publish_finished(own.for_rank(rank), ledger, ours)
    while (shared := logs.only(per_rank=False)).names:
        covered = _publish_finished(shared, ledger, corpus)
        # A rank that ended meanwhile may have published a fuller log, which ours just replaced.
        missing = [shard for shard in corpus if shard not in covered]
        if not any(ledger.finished(missing)):
            break


def _publish_finished(logs: Logs, ledger: Ledger, shards: Sequence[Shard]) -> set[Shard]:
    total, finished = Tally(), []
    with ExitStack() as drafts:
        files = LogFiles(logs, drafts)
        for shard, tally in ledger.finished(shards):
            total.add(tally)
            finished.append(shard)
            if logs.edits:
                name = ledger.log_part(shard)
                with errors_named(name), storage.open_input(name) as part:
                    for lines in iter(partial(part.read, BATCH_BYTES), b""):
                        files.write_edits(lines)
        files.publish(total, ledger.settings, shards, finished)
    return set(finished)


def make_stats(
    total: Tally, settings: Mapping[str, Any], shards: Sequence[Shard], finished: Sequence[Shard]
) -> dict[str, Any]:
    """No times or dates: the same corpus and settings give the same bytes, however the run went."""
    counts, done = total.counts, set(finished)
    words = counts["words"] or 1
    return {
        "format": STATS_FORMAT,
        "settings": settings,
        "shards": len(shards),
        "unfinished_shards": [shard.name for shard in shards if shard not in done],
        **{name: counts[name] for name in TOTALS},
        "inserted": total.inserted,
        "refused": total.refused,
        "by_source": {source: counts[source] for source in SOURCES},
        "per_10000_words": {
            "inserted": round(1e4 * total.inserted / words, 3),
            **{source: round(1e4 * counts[source] / words, 3) for source in SOURCES[: MODEL + 1]},
        },
        "scores": {f"{bin / SCORE_BINS:.3f}": total.scores[bin] for bin in sorted(total.scores)},
        "first_bad_rows": [
            {"shard": shard, "row": row, "cause": cause} for shard, row, cause in total.bad_rows
        ],
    }
