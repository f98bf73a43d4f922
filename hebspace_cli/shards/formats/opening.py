"""Opening an input as the `Source` of its format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

from hebspace_cli.shards.files import storage
from hebspace_cli.shards.formats.batches import Input, Reading, Source
from hebspace_cli.shards.formats.registry import FORMATS


@contextmanager
def open_source(given: Input, reading: Reading) -> Iterator[Source]:
    # Where no extension or option names the format, the content tells JSONL from text.
    make = _source_class(given.format or "text")
    with storage.open_input(given.source) as file:
        yield make(file, given, reading)


@cache
def _source_class(format: str) -> Callable[..., Source]:
    module, _, name = FORMATS[format].source.partition(":")
    return getattr(import_module(f".{module}", __package__), name)
