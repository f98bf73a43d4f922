"""The options that describe a `Fixer`, shared by the commands that run one."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hebspace_cli.cli.training_options import FiniteRange
from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.devices import gpu_index

Command = Callable[..., Any]

MODEL_HELP = "A model folder, or the hub id or folder of a character-level token classifier."


def _read_keep_list(_ctx: click.Context, _option: click.Parameter, path: Path | None) -> Any:
    if path is None:
        return ()
    try:
        return tuple(path.read_text(encoding="utf-8-sig").split())
    except UnicodeDecodeError:
        raise HebspaceError(f"{path}: not UTF-8; save it as UTF-8, one word a line") from None
    except OSError as error:
        raise HebspaceError(f"{path}: {error.strerror}; check the path given to --keep") from None


def _check_device(_ctx: click.Context, _option: click.Parameter, device: str) -> str:
    gpu_index(device)
    return device


def _switch_off(field: str, text: str) -> Callable[[Command], Command]:
    flag = f"--no-{field.replace('_', '-')}"
    return click.option(flag, field, flag_value=False, default=True, help=text)


# Keyed by the field of `Fixer` that each one sets.
SETTINGS = {
    "threshold": click.option(
        "--threshold",
        type=FiniteRange(0, 1),
        help="The confidence that a split between words needs.  [default: the model's own]",
    ),
    "rules": _switch_off("rules", "Add no spaces beside punctuation, digits or Latin letters."),
    "suffix_filter": _switch_off("suffix_filter", "Do not guard against splitting off a suffix."),
    "ner_filter": _switch_off("ner_filter", "Do not guard against splitting a name."),
    "keep": click.option(
        "--keep",
        type=Path,
        metavar="FILE",
        callback=_read_keep_list,
        help="Words never to split, one a line.",
    ),
    "skip_rules": click.option(
        "--skip-rule",
        "skip_rules",
        metavar="NAME",
        multiple=True,
        help="Turn off one rule, such as after-comma. Repeats.",
    ),
    "protect": click.option(
        "--protect",
        metavar="REGEX",
        multiple=True,
        help="Change nothing inside what this pattern matches. Repeats.",
    ),
    "tidy": click.option(
        "--tidy", is_flag=True, help="Also move and remove stray spaces, as before a comma."
    ),
    "judge": click.option(
        "--judge",
        metavar="MODEL",
        help="The hub id or folder of a masked language model, to decide the close calls.",
    ),
    "raw": click.option(
        "--raw",
        is_flag=True,
        help="The paper's system: a hub model on every line, at 0.9, and nothing else.",
    ),
    "ner_model": click.option(
        "--ner-model",
        metavar="MODEL",
        help="The hub id or folder of a token classifier to use as the NER filter.",
    ),
    "device": click.option(
        "--device",
        default="auto",
        metavar="auto|cpu|cuda[:N]",
        callback=_check_device,
        help="Where models run.  [default: auto]",
    ),
}


calibrate_option = click.option(
    "--calibrate",
    multiple=True,
    metavar="FILE",
    help="Choose the threshold on this JSONL of `input` and `output`. Repeats.",
)


def refuse_existing(output: Path) -> None:
    """A command that writes a folder takes a new or an empty one."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise HebspaceError(f"{output}: already exists; remove it, or choose another folder")


def settings_options(command: Command) -> Command:
    """Add every option but `--model`, and pass `settings`, keyword arguments for `Fixer`."""

    @functools.wraps(command)
    def with_settings(**given: Any) -> Any:
        settings = {field: given.pop(field) for field in SETTINGS}
        return command(settings=settings, **given)

    decorated: Command = with_settings
    for option in reversed(SETTINGS.values()):
        decorated = option(decorated)
    return decorated


def fixer_options(command: Command) -> Command:
    """Add `--model` and the settings, and pass a `fixer` that has not loaded its model yet."""

    @click.option("--model", metavar="MODEL", help=f"{MODEL_HELP}  [default: the bundled model]")
    @settings_options
    @functools.wraps(command)
    def with_fixer(model: str | None, settings: dict[str, Any], **given: Any) -> Any:
        from hebspace_cli.fixer import Fixer

        # A hub model spreads each batch over these, so that a small input uses every core too.
        threads = given.get("workers", 1)
        return command(fixer=Fixer(model=model, threads=threads, **settings), **given)

    return with_fixer
