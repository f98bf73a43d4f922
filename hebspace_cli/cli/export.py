"""`hebspace export`"""

from collections.abc import Sequence
from pathlib import Path

import click

from hebspace_cli.cli.options import calibrate_option, refuse_existing


@click.command()
@click.argument("model")
@click.option(
    "-o", "--output", type=Path, required=True, metavar="DIR", help="A new or empty folder."
)
@calibrate_option
@click.option("--ner", is_flag=True, help="MODEL is an NER model, for --ner-model.")
def command(model: str, output: Path, calibrate: Sequence[str], ner: bool) -> None:
    """Export a token classifier to a model folder that runs without torch.

    MODEL is a hub id or a Transformers folder.

    \b
    Example: hebspace export dicta-il/dictabert-char-spacefix -o spacefix
    """
    from hebspace_cli.runtime.hub import NER, SPACES, prepare_export
    from hebspace_cli.training.labelled import read_pairs

    if ner and calibrate:
        raise click.UsageError("an NER model has no threshold; drop --calibrate or --ner")
    refuse_existing(output)
    pairs = [pair for path in calibrate for pair in read_pairs(path)]
    prepare_export(model)
    from hebspace_cli.gold import calibrate as calibration
    from hebspace_cli.training.export.hub import staged, write_hub_model

    with staged(output) as staging:
        folder = write_hub_model(model, staging, task=NER if ner else SPACES)
        if pairs:
            folder = calibration.calibrate(folder, pairs)
    use = f"--ner-model {output}" if ner else f"--model {output}, threshold {folder.threshold}"
    click.echo(f"Exported {folder.name} and checked it against torch. Use it as {use}.", err=True)
