"""`hebspace fix`."""

import codecs
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from hebspace_cli.cli.options import fixer_options
from hebspace_cli.runtime.machine import usable_cores
from hebspace_cli.shards.formats.registry import FORMATS

if TYPE_CHECKING:
    from hebspace_cli.fixer import Fixer


def _check_encoding(_ctx: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        " ".encode(name)
    except (LookupError, ValueError):
        raise click.BadParameter(f"{name!r} is unknown; try windows-1255 or utf-16") from None
    return codecs.lookup(name).name.removesuffix("-sig")


@click.command(short_help="Insert missing spaces in JSONL, Parquet or plain text.")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option(
    "-o", "--output", metavar="PATH", help="A file or folder.  [default: standard output]"
)
@click.option(
    "--field",
    "fields",
    metavar="NAME",
    multiple=True,
    default=["text"],
    help="Where the text is, such as messages.content. Repeats.  [default: text]",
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
    callback=_check_encoding,
    help="The encoding of plain text, in and out.  [default: utf-8]",
)
@click.option("--strict", is_flag=True, help="Fail a shard on a bad row instead of copying it.")
@click.option("--diff", is_flag=True, help="Show the changes in context and write no corpus.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="End --diff after N changes.")
@click.option("--edits", metavar="FILE", help="Log every edit, refused ones too, as JSONL.")
@click.option("--stats", metavar="FILE", help="Write counts, rates and settings as JSON.")
@click.option("--report", metavar="FILE", help="Write an HTML page for reviewing the splits.")
@click.option(
    "--workers",
    type=click.IntRange(1),
    metavar="N",
    default=usable_cores,
    help="Threads that fix text.  [default: the usable cores]",
)
@click.option("--rank", type=click.IntRange(0), metavar="I", help="This job's share, from 0.")
@click.option("--world-size", type=click.IntRange(1), metavar="N", help="How many jobs share.")
@click.option(
    "--resume-dir",
    metavar="FOLDER",
    help="Where resume records go.  [default: .NAME.hebspace, beside the output folder]",
)
@fixer_options
def command(fixer: "Fixer", **given: Any) -> None:
    """Insert missing spaces in JSONL, Parquet or plain text. Nothing else changes.

    An INPUT is a file, folder, quoted glob or URL; with none, or -, standard input is read.
    With an output folder, the same command again resumes.

    \b
    Examples:
      hebspace fix corpus.jsonl -o out.jsonl
      hebspace fix crawl/ -o fixed/ --report report.html
      hebspace fix chats.parquet --field messages.content --diff --limit 20
    """
    _check_together(given)
    # Arrow's own allocator keeps tens of megabytes for each thread that has used it.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with _ending_as_signalled():
        from hebspace_cli.cli.fix_terminal import Terminal
        from hebspace_cli.shards.engine.run import Request, run
        from hebspace_cli.shards.formats.batches import Reading
        from hebspace_cli.shards.review.logs import Logs

        fields = tuple(dict.fromkeys(given["fields"]))
        request = Request(
            inputs=given["inputs"],
            output=None if given["diff"] else given["output"] or "-",
            reading=Reading(fields, given["format"], given["encoding"], given["strict"]),
            logs=Logs(given["edits"], given["stats"], given["report"]),
            limit=given["limit"],
            workers=given["workers"],
            rank=given["rank"] or 0,
            world_size=given["world_size"] or 1,
            resume_folder=given["resume_dir"],
        )
        with Terminal(request) as terminal:
            outcome = run(request, fixer, terminal)
        terminal.summarize(outcome)
    if outcome.failed:
        sys.exit(1)


def _check_together(given: dict[str, Any]) -> None:
    if "" in (*given["inputs"], given["output"], *given["fields"]):
        raise click.UsageError("an INPUT, -o or --field is empty; is a shell variable unset?")
    if given["diff"] and given["output"]:
        raise click.UsageError("--diff writes no corpus, so it takes no -o")
    if given["limit"] and not given["diff"]:
        raise click.UsageError("--limit goes with --diff")
    if (given["rank"] is None) != (given["world_size"] is None):
        raise click.UsageError("--rank and --world-size go together")
    if given["world_size"] and given["rank"] >= given["world_size"]:
        raise click.UsageError("--rank counts from 0, so it must be below --world-size")


@contextmanager
def _ending_as_signalled() -> Iterator[None]:
    """On Ctrl-C, SIGTERM or a closed pipe: remove the drafts, then die without awaiting workers."""

    def interrupt(number: int, _frame: object) -> None:
        raise KeyboardInterrupt(number)

    earlier = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    except KeyboardInterrupt as stop:
        click.echo("Interrupted. Finished shards are kept; no other output was left.", err=True)
        _die(stop.args[0] if stop.args else signal.SIGINT)
    except BrokenPipeError:
        _die(getattr(signal, "SIGPIPE", signal.SIGTERM))
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _die(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process ignores its own signals
