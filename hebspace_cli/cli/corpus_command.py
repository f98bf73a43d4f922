"""What `fix` and `scan` share: their inputs, and how their process starts and ends."""

import gc
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from hebspace_cli.runtime.machine import usable_workers
from hebspace_cli.runtime.memory import collector_paused, reuse_freed_memory

inputs_argument = click.argument("inputs", metavar="[INPUT]...", nargs=-1)
by_option = click.option(
    "--by", metavar="FIELD", help="Group rows by this field; a URL counts as its host."
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(1),
    metavar="N",
    default=usable_workers,
    help="How many batches to fix at once.  [default: the usable cores]",
)
ENGINE = "hebspace_cli.shards.engine.run"
NEVER_EMPTY = ("output", "by", "edits", "stats", "report", "rows")


def typed_options() -> dict[str, Any]:
    """The running command's options as they were typed, by their names in Python."""
    return click.get_current_context().meta[__name__]


class CorpusCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed, _, order = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[__name__] = {p.name: typed[p.name] for p in order if isinstance(p, click.Option)}
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """On Ctrl-C, SIGTERM or a closed pipe: remove the drafts, and await no worker."""
        if "" in (*ctx.params["inputs"], *map(ctx.params.get, NEVER_EMPTY)):
            ctx.fail("an INPUT or an option's value is empty; is a shell variable unset?")
        # Arrow's own allocator keeps tens of megabytes for each thread that has used it.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        # Importing NumPy would start a spinning thread on every core.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        reuse_freed_memory()
        earlier = signal.signal(signal.SIGTERM, _interrupt)
        try:
            _import_engine()
            return super().invoke(ctx)
        except KeyboardInterrupt as stop:
            click.echo("Interrupted. Finished shards are kept; no other output was left.", err=True)
            _die(stop.args[0] if stop.args else signal.SIGINT)
        except BrokenPipeError:
            _die(getattr(signal, "SIGPIPE", signal.SIGTERM))
        finally:
            signal.signal(signal.SIGTERM, earlier)


def _import_engine() -> None:
    """Modules are no garbage, so the collector need not look through them, now or later."""
    if ENGINE not in sys.modules:
        with collector_paused():
            import_module(ENGINE)
            gc.freeze()


def _interrupt(number: int, _frame: object) -> None:
    raise KeyboardInterrupt(number)


def _die(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process ignores its own signals
