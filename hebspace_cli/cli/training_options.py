"""What the commands that train share."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from hebspace_cli.errors import require_extra


class FiniteRange(click.FloatRange):
    """click's own lets `nan` through, and `inf` where it has no maximum."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def _input_name(name: str) -> str:
    """One spelling of a path, since a run resumes only on the same inputs."""
    if not name:
        raise ValueError("it is empty; is a shell variable unset?")
    return name if "://" in name else str(Path(name))


COUNT = click.IntRange(min=1)
RATE = FiniteRange(min=0, min_open=True)
SEED = click.IntRange(0, 2**31)
TEXT = _input_name  # a file, folder, glob or URL
HARDWARE = ("precision", "device_batch_size")  # a run may resume with others

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
precision_option = click.option(
    "--precision",
    type=click.Choice(["auto", "bf16", "fp32"]),
    default="auto",
    show_default=True,
    help="auto is mixed bf16 where the GPU or CPU has it.",
)
device_batch_option = click.option(
    "--device-batch-size",
    type=COUNT,
    help="Split each batch into parts of about this size. Gradients add up to the same update.",
)


def require_training(*more: str, extra: str = "train") -> None:
    require_extra(extra, "torch", "transformers", "accelerate", "matplotlib", *more)


def take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in names}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def refuse_options(names: Iterable[str], reason: str) -> None:
    """An option that would be ignored is an error."""
    for name in names:
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"{flag(name)} {reason}")
