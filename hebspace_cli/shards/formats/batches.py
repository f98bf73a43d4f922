"""What every format hands to the workers, and how it takes the results back."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from hebspace_cli.edits import Edits, Splices
from hebspace_cli.shards.files.compression import Compressor
from hebspace_cli.text.batch import Bytes, Flags, Ints, Texts

MAX_RECORD_BYTES = 256 << 20
MAX_DEPTH = 1000

# Verdicts on a row. Those from NOT_UTF8 on are bad, and the row is copied as it is.
GOOD, BLANK, NOT_UTF8, NOT_JSON, NOT_OBJECT, TOO_DEEP, EXTRA_CELLS, STRAY_QUOTE = range(8)
CAUSES = {
    NOT_UTF8: "not UTF-8",
    NOT_JSON: "not valid JSON",
    NOT_OBJECT: "not a JSON object",
    TOO_DEEP: f"nested more than {MAX_DEPTH:,} levels deep",
    EXTRA_CELLS: "wider than the header",
    STRAY_QUOTE: "wrongly quoted",
}


@dataclass(frozen=True)
class Reading:
    """How to read shards."""

    fields: tuple[str, ...] = ("text",)
    format: str | None = None  # by extension or content, if not given
    encoding: str = "utf-8"
    strict: bool = False
    by: str | None = None  # one more field, whose values are read and not fixed


class Input(NamedTuple):
    """What a format is told of a shard."""

    source: str
    format: str | None  # None when its content must tell
    size: int = 0  # in bytes, for progress
    target: str | None = None  # the output's name, so that workers can compress for it
    # For text that no row holds: a categorical column's unused values.
    find: Callable[[Texts], Edits] | None = None
    bulk: int = 1  # how many times BATCH_BYTES a batch of lines should hold


class Extract(NamedTuple):
    """The texts of a batch of rows, in row order, and the way back into those rows."""

    texts: Texts
    rows: Ints  # each text's row, counted from the batch's first
    fields: Ints  # each text's index into `Source.fields`
    verdicts: Bytes  # one a row
    present: Flags  # one a field: whether some row has it, if only as null
    splice: Callable[[Splices], Any]  # the batch, with these changes to `texts.data`
    # One a row, if `Reading.by` is set: the row's first string, number or boolean there, as text;
    # empty where it has none.
    groups: Texts | None = None


@dataclass(frozen=True)
class Batch:
    extract: Callable[[], Extract]  # a worker calls it
    first_row: int  # its number in the shard, from 1
    size: int  # about how many bytes it holds, once decoded
    progress: int  # how many bytes of the file have been read with it


class Writer(Protocol):
    def write(self, spliced: Any) -> None: ...

    def finish(self) -> None:
        """Write what is still held back."""

    def abandon(self) -> None:
        """Stop without making the file look whole. Harmless after `finish`."""


class Totals(Protocol):
    """What the engine has counted in a shard."""

    @property
    def counts(self) -> Mapping[str, int]:
        """With `rows`, `bad_rows` and `words`."""

    @property
    def fields(self) -> Set[str]:
        """Those that some row has."""

    @property
    def bad_rows(self) -> Sequence[tuple[str, int, str]]:
        """The first few: shard, row and cause."""


class Source(Protocol):
    """An open shard, made by calling its class with the file, its `Input` and the `Reading`."""

    @property
    def fields(self) -> Sequence[str | None]:
        """Plain text has one, with no name."""

    def batches(self) -> Iterator[Batch]: ...

    def writer(self, output: Compressor) -> Writer: ...

    def check(self, totals: Totals, every_field: bool) -> None:
        """Raise if the shard, now read to its end, was not what the user took it for."""
