"""`hebspace train`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from hebspace_cli.cli.models.train_base import base_options, refuse_base_options, run_base
from hebspace_cli.cli.options import calibrate_option, refuse_existing
from hebspace_cli.cli.reading_options import reading_options
from hebspace_cli.cli.training_options import SEED, TEXT, require_training


@click.command()
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=TEXT)
@click.option("-o", "--output", type=Path, required=True, metavar="DIR", help="The model folder.")
@click.option("--recipe", type=Path, metavar="FILE", help="Lists, weights and settings, in TOML.")
@calibrate_option
@click.option("--seed", type=SEED, default=42, show_default=True, help="Seeds every random choice.")
@reading_options
@base_options
def command(
    texts: Sequence[str],
    output: Path,
    recipe: Path | None,
    calibrate: Sequence[str],
    seed: int,
    reading: Any,
    **options: Any,
) -> None:
    """Build a model for `fix --model` from clean text.

    TEXT is whatever `fix` reads. Plain text has a paragraph a line, and a blank line between
    documents.

    \b
    Example: hebspace train clean/*.txt --calibrate labelled.jsonl -o my-model
    """
    if options["base"]:
        if recipe:
            raise click.UsageError("--base takes its settings as options; drop --recipe")
        run_base(texts, output, seed, calibrate, reading, **options)
        return
    from hebspace_cli.training.bundled.recipe import Recipe, read_recipe
    from hebspace_cli.training.labelled import read_pairs

    refuse_base_options()
    refuse_existing(output)
    chosen = read_recipe(recipe) if recipe else Recipe()
    pairs = [pair for path in calibrate for pair in read_pairs(path)]
    require_training("onnx", "onnxscript", "wordfreq")
    from hebspace_cli.evaluation.output import table
    from hebspace_cli.training.bundled.build import build_model
    from hebspace_cli.training.bundled.corpus import read_corpus
    from hebspace_cli.training.bundled.validation import validate

    corpus = read_corpus(texts, reading, chosen)
    folder = build_model(corpus, output, chosen, seed, pairs)
    rows = validate(output, corpus.held_out)
    click.echo(table(rows) if rows else "No validation figures: no sentence was held out.")
    click.echo(f"Use it as --model {output}; its threshold is {folder.threshold}.", err=True)
