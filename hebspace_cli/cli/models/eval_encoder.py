"""`hebspace eval-encoder`."""

from pathlib import Path
from typing import Any

import click

from hebspace_cli.cli import training_options as shared
from hebspace_cli.cli.training_options import COUNT, RATE, SEED, take

TASKS = ("bmc", "nemo", "smcd")
FOLDER = click.Path(file_okay=False, path_type=Path)


def parse_caps(ctx: click.Context, option: click.Parameter, caps: tuple[str]) -> dict[str, int]:
    steps = {}
    for cap in sorted(caps, key=lambda cap: "=" in cap):  # a task's own cap wins
        task, _, number = cap.rpartition("=")
        for name in [click.Choice(TASKS).convert(task, option, ctx)] if task else TASKS:
            steps[name] = COUNT(number, option, ctx)
    return steps


@click.command(context_settings={"show_default": True})
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("-o", "--output", type=FOLDER, default="encoder-results", help="Folder for results.")
@click.option("--data", type=FOLDER, help="Read bmc/, nemo/ and smcd/ here; download nothing.")
@click.option(
    "--task", "tasks", type=click.Choice(TASKS), multiple=True, default=TASKS, help="Repeatable."
)
@click.option(
    "--batch-size", "batch_sizes", type=COUNT, multiple=True, default=(16, 32), help="Repeatable."
)
@click.option(
    "--learning-rate",
    "learning_rates",
    type=RATE,
    multiple=True,
    default=(5e-6, 7e-6, 1e-5, 2e-5, 5e-5),
    help="Repeatable.",
)
@click.option("--epochs", type=COUNT, default=30, help="Most epochs for a cell.")
@click.option("--patience", type=COUNT, default=3, help="Stop after this many epochs with no gain.")
@click.option(
    "--max-steps",
    metavar="[TASK=]N",
    multiple=True,
    callback=parse_caps,
    help="Most updates for a cell, on every task or on one. Repeatable.",
)
@click.option("--max-length", type=click.IntRange(min=8), default=192, help="Tokens in a sequence.")
@click.option("--seed", type=SEED, default=42, help="The seed of the grid search.")
@click.option("--seeds", type=COUNT, default=1, help="Train the chosen cell with this many seeds.")
@click.option("--freeze-embeddings", is_flag=True, help="Do not train the token embeddings.")
@shared.precision_option
@shared.device_batch_option
@click.option("--save-ner", type=FOLDER, help="Save the best NER model here, for fix --ner-model.")
@shared.json_option
def command(models: tuple[str], tasks: tuple[str], as_json: bool, **options: Any) -> None:
    """Score encoders on Hebrew NER and sentiment, as the HalleluBERT paper does.

    Each MODEL is a hub id or a folder. Run the same command again to resume: finished grid cells
    are not trained twice.

    \b
    Example: hebspace eval-encoder HalleluBERT/HalleluBERT_base --task bmc --seeds 3
    """
    shared.require_training("seqeval", "pooch")
    from hebspace_cli.evaluation.encoders.grid import Grid, evaluate
    from hebspace_cli.evaluation.encoders.report import render
    from hebspace_cli.evaluation.output import to_json
    from hebspace_cli.training.runs import is_main

    folders = take(options, "output", "data", "save_ner")
    grid = Grid(tasks=[task for task in TASKS if task in tasks], **options)
    report = evaluate(models, grid, **folders)
    if is_main():
        click.echo((to_json if as_json else render)(report))
