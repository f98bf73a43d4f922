"""`hebspace llm`: the space paper's language-model baselines."""

import json
from pathlib import Path
from typing import Any

import click

from hebspace_cli.cli import training_options as shared
from hebspace_cli.cli.reading_options import reading_options
from hebspace_cli.cli.training_options import COUNT, RATE, SEED, TEXT, FiniteRange, take
from hebspace_cli.errors import require_extra

# Appendix C's rate is for training every weight; adapters start at zero and need a far higher one.
FULL_RATE, LORA_RATE = 5e-6, 2e-4
DECODINGS = {"free": [False], "guided": [True], "both": [False, True]}
LOCAL_OPTIONS = ("batch_size", "device", "precision")
ENDPOINT_OPTIONS = ("concurrency", "timeout", "retries", "extra_body")


@click.group(context_settings={"show_default": True})
def command() -> None:
    """Fine-tune and score the space paper's language-model baselines.

    \b
    Example: hebspace llm bench --model my-decoder --data pairs.jsonl
    """


@command.command()
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=TEXT)
@click.option("--base", required=True, metavar="MODEL", help="A decoder's hub id or folder.")
@click.option("-o", "--output", required=True, type=Path, metavar="DIR", help="The model's folder.")
@reading_options
@click.option("--sentences", type=COUNT, default=150_000, help="Most sentences to sample.")
@click.option("--longest", type=COUNT, default=500, help="Most characters in a sentence.")
@click.option(
    "--corrupt-share",
    type=FiniteRange(0, 1),
    default=0.2,
    help="The share of sentences that lose 1 to 4 spaces.",
)
@click.option("--epochs", type=RATE, default=1.0, help="Passes over the sentences.")
@click.option("--batch-size", type=COUNT, default=128, help="Examples an update, on all devices.")
@click.option("--device-batch-size", type=COUNT, default=4, help="Most on one device at once.")
@click.option("--learning-rate", type=RATE, help="[default: 5e-6; with --lora, 2e-4]")
@click.option("--lora", is_flag=True, help="Train low-rank adapters, and merge them at the end.")
@click.option("--lora-rank", type=COUNT, default=16, help="The adapters' rank.")
@click.option(
    "--optimizer",
    type=click.Choice(["adamw", "adamw-8bit"]),
    default="adamw",
    help="adamw-8bit, the paper's, needs bitsandbytes.",
)
@click.option(
    "--deepspeed",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A DeepSpeed configuration, to shard a full fine-tuning over GPUs.",
)
@shared.precision_option
@click.option("--seed", type=SEED, default=42, help="Decides the sample, corruption and order.")
def train(texts: tuple[str], reading: Any, output: Path, lora: bool, **recipe: Any) -> None:
    """Fine-tune a decoder to restore spaces, on clean text. Repeat the command to resume.

    \b
    Example: hebspace llm train clean.txt --base dicta-il/dictalm2.0 --lora -o my-decoder
    """
    if lora:
        shared.refuse_options(["deepspeed"], "does not go with --lora")
    else:
        shared.refuse_options(["lora_rank"], "needs --lora")
        recipe["lora_rank"] = None
    recipe["learning_rate"] = recipe["learning_rate"] or (LORA_RATE if lora else FULL_RATE)
    shared.require_training("regex", *["peft"] * lora, extra="llm")
    from hebspace_cli.llm.finetune import Recipe, finetune
    from hebspace_cli.training.runs import is_main

    run = take(recipe, "deepspeed", *shared.HARDWARE)
    figures = finetune(texts, reading, Recipe(**recipe), output, **run)
    if is_main():
        summary = "{examples:,} sentences, {corrupted:,} corrupted, last loss {loss:.4g}"
        click.echo(f"{output}: {summary.format(**figures)}", err=True)


def _json_object(_ctx: click.Context, _option: click.Parameter, text: str | None) -> Any:
    try:
        value = json.loads(text or "{}")
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise click.BadParameter("""give a JSON object, such as '{"temperature": null}'""")
    return value


@command.command()
@click.option(
    "--model",
    "name",
    required=True,
    metavar="MODEL",
    help="A decoder's hub id or folder or, with --endpoint, the server's name for it.",
)
@click.option(
    "--endpoint",
    metavar="URL",
    help="An OpenAI-compatible server, with its key in HEBSPACE_API_KEY.",
)
@click.option(
    "--data",
    metavar="FILE",
    help="Labelled pairs, clean text or a hub data set.  [default: the bundled sample]",
)
@click.option("--limit", type=COUNT, help="Score only the first rows.")
@click.option("--seed", type=SEED, default=0, help="Decides how clean text is corrupted.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["src", "prompt"]),
    help="The fine-tuned [SRC] format, or instructions.  [default: src; with --endpoint, prompt]",
)
@click.option(
    "--decoding",
    type=click.Choice(list(DECODINGS)),
    help="Guided can only copy or add a space.  [default: both; with --endpoint, free]",
)
@shared.json_option
@click.option("--answers", type=Path, metavar="FILE", help="Keep every answer in a new JSONL file.")
@click.option("--batch-size", type=COUNT, default=16, help="Local: rows decoded at once.")
@click.option("--device", default="auto", metavar="auto|cpu|cuda[:N]", help="Local: where it runs.")
@shared.precision_option
@click.option(
    "--concurrency", type=click.IntRange(1, 1000), default=8, help="Endpoint: requests at once."
)
@click.option(
    "--timeout",
    type=FiniteRange(0, 86_400, min_open=True),
    default=120.0,
    help="Endpoint: seconds to wait for a reply.",
)
@click.option("--retries", type=click.IntRange(0), default=5, help="Endpoint: retries a request.")
@click.option(
    "--extra-body",
    metavar="JSON",
    callback=_json_object,
    help="Endpoint: fields to set in each request; null removes one.",
)
def bench(
    name: str, endpoint: str | None, style: str | None, as_json: bool, **options: Any
) -> None:
    """Score a local decoder, or a model behind an OpenAI-compatible server.

    \b
    Example: hebspace llm bench --model my-decoder --data pairs.jsonl
    Example: hebspace llm bench --endpoint http://localhost:8000/v1 --model my-decoder --format src
    """
    remote = endpoint is not None
    if remote:
        shared.refuse_options(LOCAL_OPTIONS, "does not go with --endpoint")
        require_extra("llm", "openai", "regex")
    else:
        shared.refuse_options(ENDPOINT_OPTIONS, "needs --endpoint")
        shared.require_training("regex", extra="llm")
    chat = style == "prompt" if style else remote
    passes = DECODINGS[options["decoding"] or ("free" if remote else "both")]
    from hebspace_cli.evaluation.data import load_data
    from hebspace_cli.evaluation.results import Comparison, render
    from hebspace_cli.llm.bench import answers_file, check_complete, run_trials

    dataset = load_data(options["data"], **take(options, "limit", "seed"))
    with answers_file(options["answers"]) as file:
        model = _open_model(name, endpoint, chat, any(passes), options)
        trials = list(run_trials(model, name, dataset.pairs, passes, file))
    if results := [trial.result() for trial in trials if trial.spaces]:
        click.echo(render([Comparison(dataset.name, results)], model.hardware, as_json))
    check_complete(trials)


def _open_model(name: str, url: str | None, chat: bool, guided: bool, options: Any) -> Any:
    if url is not None:
        from hebspace_cli.llm.endpoint import Endpoint

        return Endpoint(url, name, chat, **take(options, *ENDPOINT_OPTIONS))
    from hebspace_cli.llm.local import LocalModel

    return LocalModel(name, chat, guided, **take(options, *LOCAL_OPTIONS))
