"""The `hebspace` command: finds subcommands late and turns errors into one line."""

import atexit
import logging
import os
import sys
from importlib import import_module

import click

from hebspace_cli import __version__
from hebspace_cli.errors import HebspaceError

# Each is `command` in its module.
COMMANDS = {
    "fix": "fix",
    "scan": "scan",
    "compile": "compile",
    "bench": "bench",
    "train": "models.train",
    "export": "models.export",
    "pretrain": "models.pretrain",
    "eval-encoder": "models.eval_encoder",
    "llm": "models.llm",
}


class LateGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"hebspace_cli.cli.{COMMANDS[cmd_name]}").command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except HebspaceError as error:
            raise click.ClickException(str(error)) from None


def show_version(ctx: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from hebspace_cli.runtime.folder import open_folder

        model = open_folder(None)
        click.echo(f"hebspace {__version__}, model {model.name} ({model.fingerprint})")
        ctx.exit()


@click.group(cls=LateGroup)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=show_version,
    help="Name the package and its bundled model.",
)
def cli() -> None:
    """Restore missing spaces in scraped Hebrew.

    \b
    Example: hebspace fix corpus.jsonl -o out.jsonl
    """


class PlainNotices(logging.Formatter):
    """A notice may hold names from the data."""

    def format(self, record: logging.LogRecord) -> str:
        from hebspace_cli.shards.review.changes import visible

        return "\n".join(map(visible, record.getMessage().split("\n")))


def main() -> None:
    notices, handler = logging.getLogger("hebspace_cli"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(PlainNotices())
    notices.addHandler(handler)
    notices.setLevel(logging.INFO)
    notices.propagate = False
    statuses: list[int] = []
    if sys.argv[1:2] in (["fix"], ["scan"]):
        atexit.register(_leave_at_once, statuses)  # first, so that it runs after all others
    try:
        # On Windows, Click would expand a quoted glob, and the output would lose its folders.
        cli(prog_name="hebspace", windows_expand_args=False)
    except SystemExit as ending:
        statuses += [ending.code] if isinstance(ending.code, int) else []
        raise


def _leave_at_once(statuses: list[int]) -> None:
    """Every file is closed by now, and taking the model apart would outlast a short run's work."""
    for status in statuses:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(status)
