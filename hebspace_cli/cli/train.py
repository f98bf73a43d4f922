"""`hebspace train`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from hebspace_cli.cli.options import calibrate_option, refuse_existing
from hebspace_cli.cli.train_base import base_options, refuse_base_options, run_base
from hebspace_cli.cli.training_options import SEED, require_training


@click.command()
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=Path)
@click.option("-o", "--output", type=Path, required=True, metavar="DIR", help="The model folder.")
@click.option("--recipe", type=Path, metavar="FILE", help="Lists, weights and settings, in TOML.")
@calibrate_option
@click.option("--seed", type=SEED, default=42, show_default=True, help="Seeds every random choice.")
@base_options
def command(
    texts: Sequence[Path],
    output: Path,
    recipe: Path | None,
    calibrate: Sequence[str],
    seed: int,
    **options: Any,
) -> None:
    """Build a model for `fix --model` from clean text.

    TEXT is UTF-8, plain, .gz or .zst: a paragraph a line, a blank line between documents.

    \b
    Example: hebspace train clean/*.txt --calibrate labelled.jsonl -o my-model
    """
    if options["base"]:
        if recipe:
            raise click.UsageError("--base takes its settings as options; drop --recipe")
        run_base(texts, output, seed, calibrate, **options)
        return
    from hebspace_cli.gold.pairs import read_pairs
    from hebspace_cli.training.bundled.recipe import Recipe, read_recipe

    refuse_base_options()
    refuse_existing(output)
    chosen = read_recipe(recipe) if recipe else Recipe()
    pairs = [pair for path in calibrate for pair in read_pairs(path)]
    require_training("onnx", "onnxscript", "wordfreq")
    from hebspace_cli.training.bundled.build import build_model

    folder = build_model(texts, output, chosen, seed, pairs)
    click.echo(f"Use it as --model {output}; its threshold is {folder.threshold}.", err=True)
