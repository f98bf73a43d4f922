"""The `--base` half of `hebspace train`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from hebspace_cli.cli import training_options as shared
from hebspace_cli.cli.training_options import COUNT, RATE, FiniteRange, take

# The paper's settings: each option's type, default and help.
SETTINGS: dict[str, tuple[click.ParamType, Any, str]] = {
    "examples": (COUNT, 30_000, "most corrupted sentences to train on."),
    "keep_negatives": (FiniteRange(0, 1, min_open=True), 0.1, "share of 0 labels to keep."),
    "epochs": (COUNT, 1, "passes over the examples."),
    "batch_size": (COUNT, 16, "sentences in an update, over all devices."),
    "learning_rate": (RATE, 2e-6, "the peak learning rate."),
    "warmup_steps": (click.IntRange(min=0), None, "by default 500, or 27% of a shorter run."),
}


def base_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = shared.precision_option(shared.device_batch_option(command))
    for name, (kind, default, text) in reversed(SETTINGS.items()):
        described = {"type": kind, "default": default, "help": f"With --base: {text}"}
        command = click.option(shared.flag(name), show_default=True, **described)(command)
    return click.option(
        "--base",
        metavar="MODEL",
        help="Fine-tune this character encoder, a hub id or folder, as the space paper does.",
    )(command)


def refuse_base_options() -> None:
    shared.refuse_options([*SETTINGS, *shared.HARDWARE], "needs --base")


def run_base(
    texts: Sequence[str],
    output: Path,
    seed: int,
    calibrate: Sequence[str],
    reading: Any,
    **options: Any,
) -> None:
    shared.require_training("onnx", "onnxscript")
    from hebspace_cli.training.runs import is_main
    from hebspace_cli.training.space_finetune import Recipe, fine_tune

    hardware = take(options, *shared.HARDWARE)
    metrics = fine_tune(texts, reading, Recipe(seed=seed, **options), output, calibrate, **hardware)
    if is_main():
        click.echo(
            f"{output}: F1 {metrics['f1']:.3f} at 0.9 on {metrics['held_out']:,} held-out "
            f"sentences; fix will use the threshold {metrics['threshold']}"
        )
