"""`hebspace fix`."""

import os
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


@click.command(cls=CorpusCommand, short_help="Insert the missing spaces in a corpus.")
@inputs_argument
@click.option(
    "-o", "--output", metavar="PATH", help="A file or folder.  [default: standard output]"
)
@click.option("--strict", is_flag=True, help="Fail a shard on a bad row instead of copying it.")
@click.option("--diff", is_flag=True, help="Show the changes in context and write no corpus.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="End --diff after N changes.")
@click.option("--edits", metavar="FILE", help="Log every edit, refused ones too, as JSONL.")
@click.option("--stats", metavar="FILE", help="Write counts, rates and settings as JSON.")
@click.option("--report", metavar="FILE", help="Write an HTML page for reviewing the edits.")
@by_option
@workers_option
@click.option("--rank", type=click.IntRange(0), metavar="I", help="This job's share, from 0.")
@click.option("--world-size", type=click.IntRange(1), metavar="N", help="How many jobs share.")
@click.option(
    "--resume-dir",
    metavar="FOLDER",
    help="Where resume records go.  [default: .NAME.hebspace, beside the output folder]",
)
@reading_options
@fixer_options
def command(fixer: "Fixer", reading: "Reading", **given: Any) -> None:
    """Insert missing spaces in JSONL, Parquet, Arrow, CSV, text or documents.

    Nothing else changes; only --tidy removes a space. An INPUT is a file, folder, quoted glob or
    URL; with none, or -, standard input is read. With an output folder, the same command again
    resumes.

    \b
    Examples:
      hebspace fix corpus.jsonl -o out.jsonl
      hebspace fix crawl/ -o fixed/ --report report.html --by url
      hebspace fix chats.parquet --field messages.content --diff --limit 20
    """
    _check_together(given)
    from hebspace_cli.cli.terminal import FixTerminal
    from hebspace_cli.shards.engine.logs import Logs
    from hebspace_cli.shards.engine.run import Request, run

    logs = Logs(given["edits"], given["stats"], given["report"])
    request = Request(
        inputs=given["inputs"],
        output=None if given["diff"] else given["output"] or "-",
        may_join=bool(given["output"] or logs.names) and not os.isatty(1),
        reading=replace(reading, strict=given["strict"], by=given["by"]),
        logs=logs,
        workers=given["workers"],
        keep_file=typed_options().get("keep"),
        limit=given["limit"],
        rank=given["rank"] or 0,
        world_size=given["world_size"] or 1,
        resume_folder=given["resume_dir"],
    )
    with FixTerminal(request) as terminal:
        outcome = run(request, fixer, terminal)
    terminal.summarize(outcome, fixer.tidy)
    if outcome.failed:
        sys.exit(1)


def _check_together(given: dict[str, Any]) -> None:
    if given["diff"] and given["output"]:
        raise click.UsageError("--diff writes no corpus, so it takes no -o")
    if given["limit"] and not given["diff"]:
        raise click.UsageError("--limit goes with --diff")
    if (given["rank"] is None) != (given["world_size"] is None):
        raise click.UsageError("--rank and --world-size go together")
    if given["world_size"] and given["rank"] >= given["world_size"]:
        raise click.UsageError("--rank counts from 0, so it must be below --world-size")
