"""`hebspace bench`"""

from pathlib import Path
from typing import Any

import click

from hebspace_cli.cli import training_options as shared
from hebspace_cli.cli.options import MODEL_HELP, settings_options
from hebspace_cli.cli.training_options import COUNT, take
from hebspace_cli.errors import HebspaceError, require_extra
from hebspace_cli.runtime.machine import usable_cores

PAPER_SENTENCES = 12_000
PICTURES = (".png", ".svg", ".pdf")


def _check_plot(_ctx: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """Now, rather than after a long run."""
    if path is not None:
        if path.suffix.lower() not in PICTURES:
            raise HebspaceError(f"{path}: not a picture; end its name in {', '.join(PICTURES)}")
        if not path.parent.is_dir():
            raise HebspaceError(f"{path}: its folder does not exist; create it first")
        require_extra("bench", "matplotlib")
    return path


@click.command()
@click.option(
    "--data",
    "sources",
    multiple=True,
    metavar="FILE|ID",
    help="JSONL of `input` and `output`, clean text to corrupt, or a hub data set. "
    "Repeat it to pool several.  [default: a bundled sample]",
)
@click.option("--model", "models", multiple=True, metavar="MODEL", help=f"{MODEL_HELP} Repeats.")
@settings_options
@click.option(
    "--baseline",
    "baselines",
    multiple=True,
    type=click.Choice(["wordninja", "symspellpy", "pipeline", "torch", "none"]),
    help="Run only these beside the models. Repeats.  [default: those installed]",
)
@click.option("--gpu", is_flag=True, help="Run the paper's benchmark on CUDA, or fail.")
@click.option("--limit", type=COUNT, metavar="N", help="Use the first N rows of each data set.")
@click.option(
    "--repeat-to",
    type=COUNT,
    metavar="N",
    help=f"Time at least N sentences, repeating the data.  [default with --gpu: {PAPER_SENTENCES}]",
)
@click.option("--seed", default=0, show_default=True, help="For corrupting clean text.")
@click.option(
    "--threads",
    type=COUNT,
    metavar="N",
    default=usable_cores,
    help="For each model.  [default: all cores]",
)
@click.option("--sweep", is_flag=True, help="Also find each model's best F1 over all thresholds.")
@click.option(
    "--plot",
    type=Path,
    metavar="FILE",
    callback=_check_plot,
    help="Draw precision, recall and F1 against the threshold: .png, .svg or .pdf.",
)
@shared.json_option
def command(settings: dict[str, Any], gpu: bool, plot: Path | None, **given: Any) -> None:
    """Score and time models and baselines side by side.

    \b
    Examples: hebspace bench
              hebspace bench --data labelled.jsonl --plot curve.png
              hebspace bench --gpu
    """
    from hebspace_cli.evaluation.bench import systems
    from hebspace_cli.evaluation.bench.compare import compare
    from hebspace_cli.evaluation.data import load_data
    from hebspace_cli.evaluation.hardware import describe_hardware
    from hebspace_cli.evaluation.results import render
    from hebspace_cli.fixer import Fixer

    if gpu:
        if settings["device"] == "cpu":
            raise click.UsageError("--gpu and --device cpu contradict each other; give one")
        settings["device"] = systems.working_gpu(settings["device"])
    sample = take(given, "limit", "seed")
    data = [load_data(source, **sample) for source in given["sources"] or [None]]
    chosen = systems.choose_systems(
        Fixer(**settings, threads=given["threads"]),
        given["models"] or (systems.paper_model() if gpu else ()),
        given["baselines"] or systems.installed_baselines(gpu=gpu),
        both_modes=gpu,
    )
    repeat_to = given["repeat_to"] or PAPER_SENTENCES * gpu
    comparisons = compare(chosen, data, repeat_to=repeat_to, curves=given["sweep"] or bool(plot))
    hardware = describe_hardware(given["threads"], (system.device for system in chosen))
    click.echo(render(comparisons, hardware, given["as_json"]))
    if plot:
        from hebspace_cli.evaluation.bench.plot import plot_curves

        plot_curves(comparisons, plot)
