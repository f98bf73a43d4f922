"""`hebspace scan`."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from hebspace_cli.cli.corpus_command import (
    CorpusCommand,
    by_option,
    inputs_argument,
    typed_options,
    workers_option,
)
from hebspace_cli.cli.options import fixer_options
from hebspace_cli.cli.reading_options import reading_options

if TYPE_CHECKING:
    from hebspace_cli.fixer import Fixer
    from hebspace_cli.shards.formats.batches import Reading

NOT_FOR_FIX = ("by", "sample", "seed", "as_json", "report", "rows")


def _rows_or_all(_ctx: click.Context, _option: click.Parameter, value: str) -> int | None:
    if value.lower() == "all":
        return None
    if not value.isdecimal() or len(value) > 18 or int(value) < 1:
        raise click.BadParameter(f"{value!r}: give a number of rows, or all")
    return int(value)


@click.command(cls=CorpusCommand, short_help="Show how damaged a corpus is, and where.")
@inputs_argument
@by_option
@click.option(
    "--sample",
    metavar="N|all",
    default="20000",
    show_default=True,
    callback=_rows_or_all,
    help="How many rows to draw at random from the whole input.",
)
@click.option("--seed", metavar="N", default=0, show_default=True, help="Chooses the sample.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of a table.")
@click.option("--report", metavar="FILE", help="Write an HTML page for reviewing the edits.")
@click.option("--rows", metavar="FILE", help="List each scanned row, as JSONL or Parquet.")
@workers_option
@reading_options
@fixer_options
def command(fixer: "Fixer", reading: "Reading", as_json: bool, by: str, **given: Any) -> None:
    """Show how many spaces a corpus lacks, and which shards or sources are worst.

    It reads what `hebspace fix` reads, fixes a random sample, and writes no corpus.

    \b
    Examples:
      hebspace scan crawl/ --by url --report report.html
      hebspace scan corpus.parquet --sample all --rows rows.parquet
    """
    from hebspace_cli.cli.terminal import Terminal, write_out
    from hebspace_cli.shards.review.stats import encode
    from hebspace_cli.shards.scan.run import Request, scan
    from hebspace_cli.shards.scan.summary import findings, next_step

    request = Request(
        reading=replace(reading, by=by), keep_file=typed_options().get("keep"), **given
    )
    with Terminal(request.inputs) as terminal:
        plan, stats, seconds = scan(request, fixer, terminal)
    if len(stats["unfinished_shards"]) < stats["shards"]:
        closing = next_step(plan, request.inputs, _options_for_fix(), seconds)
        if as_json:
            write_out(encode(stats))
            click.echo("\n".join(closing), err=True)
        else:
            write_out("\n".join([*findings(stats), "", *closing, ""]).encode())
    if stats["unfinished_shards"]:
        sys.exit(1)


def _options_for_fix() -> list[str]:
    flags, words = {option.name: option.opts[0] for option in command.params}, []
    for name, typed in typed_options().items():
        if name not in NOT_FOR_FIX:
            for value in typed if isinstance(typed, list) else [typed]:
                words += [flags[name], value] if isinstance(value, str) else [flags[name]]
    return words
