"""The workers' side of a run: fixing batches, and making what is wanted of their edits."""

from collections.abc import Generator, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from hebspace_cli.columns.spans import Find
from hebspace_cli.fixer import Fixer
from hebspace_cli.shards.engine.joining import find_together
from hebspace_cli.shards.engine.steps import Job, Step
from hebspace_cli.shards.files.failures import Unreadable
from hebspace_cli.shards.files.names import split_codec
from hebspace_cli.shards.formats.batches import Batch, Reading
from hebspace_cli.shards.formats.opening import open_source
from hebspace_cli.shards.review.changes import BatchEdits, Change
from hebspace_cli.shards.review.counting import Count, count
from hebspace_cli.shards.review.tally import Tally

if TYPE_CHECKING:
    from hebspace_cli.shards.review.rows import Rows


class Wanted(NamedTuple):
    """What to make of the edits, besides the corpus and its counts."""

    log: bool = False
    groups: bool = False
    examples: bool = False  # for a report
    diff: bool = False
    limit: int | None = None  # the most changes that a diff shows


class Fixed(NamedTuple):
    spliced: Any  # for the source's writer
    counted: Count
    log: bytes
    changes: list[Change]
    rows: "Rows | None"
    progress: int


class Work(NamedTuple):
    fixer: Fixer
    reading: Reading
    wanted: Wanted
    find: Find  # the fixer's, or the same in another process
    bulk: int = 1  # see `Input`

    def read(self, job: Job) -> Generator[Batch, None, None]:
        # Where batches end shows in compressed bytes, and in what capped lists keep.
        is_plain = self.wanted == Wanted() and not split_codec(job.shard.target or "")[1]
        given = job.shard.input._replace(find=self.fixer.find, bulk=self.bulk if is_plain else 1)
        with open_source(given, self.reading) as source:
            job.source = source
            yield from source.batches()

    def fix(self, steps: list[Step]) -> Iterator[Fixed]:
        extracts = [step.batch.extract() for step in steps]
        found = find_together(self.find, [extract.texts for extract in extracts])
        for step, extract, edits in zip(steps, extracts, found, strict=True):
            name, first_row = step.job.shard.name, step.batch.first_row
            yield self.finish(step, BatchEdits(name, first_row, step.fields, extract, edits))

    def finish(self, step: Step, found: BatchEdits) -> Fixed:
        shard, wanted, counted = step.job.shard, self.wanted, count(found)
        if self.reading.strict and counted.details:
            _, row, cause = counted.details.bad_rows[0]
            raise Unreadable(
                f"{shard.unit} {row} is {cause}; without --strict it is copied as it is"
            )
        rows, changes = None, []
        if wanted.groups:
            from hebspace_cli.shards.review.rows import describe_rows

            rows, groups = describe_rows(found)
            counted.note(Tally(groups=groups))
        if wanted.examples:
            from hebspace_cli.shards.review.examples import gather_examples

            counted.note(gather_examples(found.edits, changes := list(found.changes())))
        elif wanted.diff:
            changes = list(islice(found.changes(), wanted.limit))
        return Fixed(
            found.extract.splice(found.edits.splices) if shard.target else None,
            counted,
            found.log(self.fixer.tidy) if wanted.log else b"",
            changes if wanted.diff else [],
            rows,
            step.batch.progress,
        )
