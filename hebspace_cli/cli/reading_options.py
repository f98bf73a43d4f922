"""The options that say how a corpus is read."""

import codecs
import functools
from collections.abc import Callable
from typing import Any

import click

from hebspace_cli.shards.formats.registry import FORMATS

Command = Callable[..., Any]


def _check_encoding(_ctx: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        " ".encode(name)
    except (LookupError, ValueError):
        raise click.BadParameter(f"{name!r} is unknown; try windows-1255 or utf-16") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def reading_options(command: Command) -> Command:
    """Add `--field`, `--format` and `--encoding`, and pass them as `reading`."""

    @click.option(
        "--field",
        "fields",
        metavar="NAME",
        multiple=True,
        default=["text"],
        show_default=True,
        help="Where the text is, such as messages.content. Repeats.",
    )
    @click.option(
        "--format",
        type=click.Choice(list(FORMATS)),
        help="The input's format.  [default: by extension, else by content]",
    )
    @click.option(
        "--encoding",
        metavar="NAME",
        default="utf-8",
        show_default=True,
        callback=_check_encoding,
        help="The encoding of plain text, CSV and documents.",
    )
    @functools.wraps(command)
    def with_reading(fields: tuple[str], format: str | None, encoding: str, **given: Any) -> Any:
        if "" in fields:
            raise click.UsageError("--field is empty; is a shell variable unset?")
        from hebspace_cli.shards.formats.batches import Reading

        return command(reading=Reading(tuple(dict.fromkeys(fields)), format, encoding), **given)

    return with_reading
