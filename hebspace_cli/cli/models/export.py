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
@click.option("--judge", is_flag=True, help="MODEL is a masked language model, for --judge.")
def command(model: str, output: Path, calibrate: Sequence[str], ner: bool, judge: bool) -> None:
    """Export a hub model to a folder that runs without torch.

    MODEL is a hub id or a Transformers folder. With --judge, --calibrate refines the weights that
    the judge's scores get.

    \b
    Example: hebspace export dicta-il/dictabert-char-spacefix -o spacefix
    """
    from hebspace_cli.runtime.hub import JUDGE, NER, OPTIONS, SPACES, prepare_export
    from hebspace_cli.training.labelled import read_pairs

    if ner and judge:
        raise click.UsageError("a model has one job; drop --ner or --judge")
    if ner and calibrate:
        raise click.UsageError("an NER model has no threshold; drop --calibrate or --ner")
    refuse_existing(output)
    pairs = [pair for path in calibrate for pair in read_pairs(path)]
    prepare_export(model)
    from hebspace_cli.gold import calibrate as calibration
    from hebspace_cli.training.export.hub import staged, write_hub_model

    task = JUDGE if judge else NER if ner else SPACES
    with staged(output) as staging:
        folder = write_hub_model(model, staging, task=task)
        if judge:
            folder = calibration.calibrate_judge(folder, pairs)
        elif pairs:
            folder = calibration.calibrate(folder, pairs)
    use = f"{OPTIONS[task]} {output}" + f", threshold {folder.threshold}" * (task == SPACES)
    click.echo(f"Exported {folder.name} and checked it against torch. Use it as {use}.", err=True)
