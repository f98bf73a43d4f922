"""`hebspace bench`"""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hebspace_cli.cli.options import MODEL_HELP, settings_options
from hebspace_cli.errors import HebspaceError, require_extra
from hebspace_cli.runtime.devices import gpu_index

if TYPE_CHECKING:
    from hebspace_cli.evaluation.compare import Comparison
    from hebspace_cli.evaluation.systems import System

PAPER_SENTENCES = 12_000
PICTURES = (".png", ".svg", ".pdf")
COUNT = click.IntRange(1)

log = logging.getLogger(__name__)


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
@click.option("--threads", type=COUNT, metavar="N", help="For each model.  [default: all cores]")
@click.option("--sweep", is_flag=True, help="Also find each model's best F1 over all thresholds.")
@click.option(
    "--plot",
    type=Path,
    metavar="FILE",
    callback=_check_plot,
    help="Draw precision, recall and F1 against the threshold: .png, .svg or .pdf.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def command(
    sources: Sequence[str],
    models: Sequence[str],
    settings: dict[str, Any],
    baselines: Sequence[str],
    gpu: bool,
    limit: int | None,
    repeat_to: int | None,
    seed: int,
    threads: int | None,
    sweep: bool,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Score and time models and baselines side by side.

    \b
    Examples: hebspace bench
              hebspace bench --data labelled.jsonl --plot curve.png
              hebspace bench --gpu
    """
    from hebspace_cli.evaluation.compare import compare
    from hebspace_cli.evaluation.hardware import describe_hardware
    from hebspace_cli.evaluation.systems import choose_systems, installed_baselines
    from hebspace_cli.fixer import Fixer
    from hebspace_cli.gold.sources import load_data
    from hebspace_cli.runtime.machine import usable_cores

    if gpu:
        settings["device"] = _gpu_device(settings["device"])
        repeat_to = repeat_to or PAPER_SENTENCES
    named: Sequence[str | None] = sources or (None,)
    data = [load_data(source, limit=limit, seed=seed) for source in named]
    template = Fixer(**settings, threads=threads or usable_cores())
    systems = choose_systems(
        template,
        _paper_model() if gpu and not models else models,
        baselines or installed_baselines(gpu=gpu),
        both_modes=gpu,
    )
    comparisons = compare(systems, data, repeat_to=repeat_to or 0, curves=sweep or bool(plot))
    hardware = describe_hardware(template.threads, (system.device for system in systems))
    click.echo((_json if as_json else _text)(systems, comparisons, hardware))
    if plot:
        from hebspace_cli.evaluation.plot import plot_curves

        plot_curves(comparisons, plot)


def _gpu_device(device: str) -> str:
    from hebspace_cli.runtime.session import require_gpu

    if device == "cpu":
        raise click.UsageError("--gpu and --device cpu contradict each other; give one")
    index = gpu_index(device) or 0
    require_gpu(index)
    return f"cuda:{index}"


def _paper_model() -> list[str]:
    from hebspace_cli.runtime.hub import PAPER_MODEL, resolve_model

    try:
        resolve_model(PAPER_MODEL)
    except HebspaceError as error:
        log.warning("The paper's model is left out: %s", error)
        return []
    return [PAPER_MODEL]


def _text(systems: Sequence["System"], comparisons: Sequence["Comparison"], hardware: str) -> str:
    from hebspace_cli.evaluation.compare import speed_ups
    from hebspace_cli.evaluation.table import format_table

    parts = []
    for each in comparisons:
        ratios = [
            f"{name} ran at {times:.1f} times the speed of {baseline}."
            for name, baseline, times in speed_ups(systems, each)
        ]
        parts += [f"== {each.data} ==", format_table(each.results), "\n".join(ratios)]
    parts.append(f"Brackets hold 95% bootstrap intervals over rows. Hardware: {hardware}.")
    return "\n\n".join(filter(None, parts))


def _json(systems: Sequence["System"], comparisons: Sequence["Comparison"], hardware: str) -> str:
    from hebspace_cli import __version__
    from hebspace_cli.evaluation.compare import speed_ups
    from hebspace_cli.evaluation.table import FORMAT, as_json

    data = [
        {
            "name": each.data,
            "results": list(map(as_json, each.results)),
            "speed_ups": [
                {"system": name, "against": baseline, "times": times}
                for name, baseline, times in speed_ups(systems, each)
            ],
        }
        for each in comparisons
    ]
    report = {"format": FORMAT, "hebspace": __version__, "hardware": hardware, "data": data}
    return json.dumps(report, indent=2, allow_nan=False)
