"""Opening an input as the `Source` of its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

from hebspace_cli.shards.files import storage
from hebspace_cli.shards.formats.batches import Input, Reading, Source
from hebspace_cli.shards.formats.registry import FORMATS


@contextmanager
def open_source(given: Input, reading: Reading) -> Iterator[Source]:
    # Where no extension or option names the format, the content tells JSONL from text.
    make = resolve_name(f"{__package__}.{FORMATS[given.format or 'text'].source}")
    with storage.open_input(given.source) as file:
        yield make(file, given, reading)
