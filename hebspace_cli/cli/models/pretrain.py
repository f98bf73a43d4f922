"""`hebspace pretrain`."""

from pathlib import Path
from typing import Any

import click

from hebspace_cli.cli import training_options as shared
from hebspace_cli.cli.reading_options import reading_options
from hebspace_cli.cli.training_options import COUNT, RATE, SEED, TEXT, FiniteRange, take


@click.command(context_settings={"show_default": True})
@click.argument("texts", metavar="TEXT...", nargs=-1, type=TEXT)
@click.option("-o", "--output", type=Path, metavar="DIR", required=True, help="The model's folder.")
@click.option("--dataset", "hub_sets", metavar="ID", multiple=True, help="Add a hub data set.")
@reading_options
@click.option(
    "--form",
    type=click.Choice(["char", "bpe"]),
    default="char",
    help="char is DictaBERT-char's recipe, and bpe is HalleluBERT's.",
)
@click.option(
    "--size",
    type=click.Choice(["small", "base", "large"]),
    default="base",
    help="small trains on a CPU in minutes.",
)
@click.option("--steps", type=COUNT, help="Updates.")
@click.option("--batch-size", type=COUNT, help="Sequences in an update, over all devices.")
@click.option("--learning-rate", type=RATE, help="The peak learning rate.")
@click.option("--warmup", type=FiniteRange(0, 1, max_open=True), help="A share of the steps.")
@click.option("--max-length", type=click.IntRange(min=8), help="Tokens in a sequence.")
@click.option("--vocab-size", type=click.IntRange(min=8), help="Most entries in the vocabulary.")
@click.option("--eval-every", type=COUNT, help="Steps between validations and checkpoints.")
@click.option("--seed", type=SEED, default=42, help="Sets the weights, the order and the masks.")
@shared.precision_option
@shared.device_batch_option
def command(
    texts: tuple[str], output: Path, hub_sets: tuple[str], reading: Any, **options: Any
) -> None:
    """Train a masked language model from scratch.

    Each TEXT is a file, folder, quoted glob or URL, as for fix. --form and --size choose a
    paper's settings, and the other options change them. Run the same command again to resume.

    \b
    Example: hebspace pretrain corpus/ -o char-small --size small
    """
    if not texts and not hub_sets:
        raise click.UsageError("give a TEXT or a --dataset to train on")
    shared.require_training("datasets")
    from hebspace_cli.training.pretraining.documents import Corpus, training_shards
    from hebspace_cli.training.pretraining.masked_lm import pretrain
    from hebspace_cli.training.pretraining.recipes import choose_recipe
    from hebspace_cli.training.runs import is_main

    corpus = Corpus(list(training_shards(texts, reading, output)), hub_sets, reading)
    run = take(options, "eval_every", *shared.HARDWARE)
    metrics = pretrain(corpus, choose_recipe(**options), output, **run)
    if is_main():
        click.echo(
            f"{output}: {metrics['parameters']:,} parameters, validation perplexity "
            f"{metrics['perplexity']:.2f} after {metrics['steps']:,} steps"
        )
