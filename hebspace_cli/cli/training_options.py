"""What the commands that train with Transformers share."""

import click

from hebspace_cli.errors import require_extra

COUNT = click.IntRange(min=1)
RATE = click.FloatRange(min=0, min_open=True)
SEED = click.IntRange(0, 2**31)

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


def require_training(*more: str) -> None:
    require_extra("train", "torch", "transformers", "accelerate", "matplotlib", *more)
