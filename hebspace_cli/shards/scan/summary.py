"""What a scan says: its findings, and the command that comes next."""

import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from hebspace_cli.shards.engine.plan import Plan
from hebspace_cli.shards.files import storage
from hebspace_cli.shards.files.names import STANDARD, is_url, is_web, without_query
from hebspace_cli.shards.review.changes import visible
from hebspace_cli.shards.review.stats import Stats
from hebspace_cli.shards.review.tables import counted, coverage, group_lines, share, verdict

UNMENDABLE = {"reversed": "reversed (in visual order)", "wrong_encoding": "in a wrong encoding"}
UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def findings(stats: Stats) -> list[str]:
    table = group_lines(stats["groups"], stats["by"], stats["settings"]["tidy"])
    lines = [coverage(stats), "", *table, "", verdict(stats)]
    kinds = [f"{share(stats[key])} are {kind}" for key, kind in UNMENDABLE.items() if stats[key]]
    if kinds:
        lines.append(f"Of the rows, {' and '.join(kinds)}: fix cannot mend those. See --rows.")
    if stats["bad_rows"]:
        lines.append(f"{counted(stats['bad_rows'], 'bad row')} could not be read.")
    if unfinished := len(stats["unfinished_shards"]):
        lines.append(f"Not counted: {counted(unfinished, 'shard')} that failed.")
    return lines


def next_step(
    plan: Plan, inputs: Sequence[str], options: Sequence[str], seconds: float
) -> list[str]:
    # A web address's query may hold a token, and these lines are made to be passed on.
    names = [without_query(name) if is_web(name) else name for name in inputs]
    names = [f"./{name}" if name.startswith("-") and name != STANDARD else name for name in names]
    piped = any(storage.is_stream(shard.source) for shard in plan.shards)
    output = [] if piped else ["-o", _free_folder(plan)]
    command = shlex.join(["hebspace", "fix", *names, *output, *options])
    return [f"To fix it, in {duration(seconds)} on this machine:", f"  {visible(command)}"]


def _free_folder(plan: Plan) -> str:
    """A new one, and outside the input, so that no later run takes it for more input."""
    folder = "fixed"
    for search in plan.searches:
        root = Path(search.folder).resolve()
        if not is_url(search.folder) and Path(folder).resolve().is_relative_to(root):
            folder = f"{root}-fixed"
    names = (f"{folder}-{number}/" if number > 1 else f"{folder}/" for number in count(1))
    return next(name for name in names if not Path(name).exists())


def duration(seconds: float) -> str:
    if seconds < 5:
        return "a few seconds"
    unit, size = next((unit, size) for unit, size in UNITS if seconds >= 1.5 * size)
    return f"about {counted(round(seconds / size), unit)}"
