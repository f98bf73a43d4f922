"""Supervised fine-tuning of a decoder: section 4.3.2 and appendix C of the space paper."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transformers import Conv1D, DataCollatorForSeq2Seq, set_seed

from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.corrupt import corrupt_all
from hebspace_cli.llm.decoder import open_decoder
from hebspace_cli.llm.examples import Examples
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.training import runs
from hebspace_cli.training.sentences import corruption_for, sample_sentences, version_of

OPTIMIZERS = {"adamw": "adamw_torch_fused", "adamw-8bit": "adamw_8bit"}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """What decides the result. A run resumes only under the same recipe and sentences."""

    base: str
    sentences: int
    longest: int
    corrupt_share: float
    epochs: float
    batch_size: int
    learning_rate: float
    optimizer: str
    lora_rank: int | None
    seed: int


def finetune(
    texts: Sequence[str],
    reading: Reading,
    recipe: Recipe,
    folder: Path,
    deepspeed: Path | None,
    **hardware: Any,
) -> dict[str, Any]:
    """Write a plain Transformers model to `folder`, and return the run's figures.

    `hardware` is the precision and the device batch size.
    """
    if recipe.optimizer == "adamw-8bit":
        _require("bitsandbytes")
    if deepspeed:
        _require("deepspeed")
    sentences = sample_sentences(
        texts, reading, recipe.sentences, longest=recipe.longest, seed=recipe.seed
    )
    decoder = open_decoder(recipe.base)
    corruption = corruption_for(folder)
    pairs = corrupt_all(sentences, seed=recipe.seed, share=recipe.corrupt_share, **corruption)
    examples = Examples(pairs, decoder)
    settings = {**asdict(recipe), **corruption, "text": version_of(sentences)}
    run = runs.open_run(folder, {"command": "llm train", **settings})
    if run.finished:
        log.info("%s already holds this run, finished.", folder)
        return run.metrics

    # Before the model loads, which is when DeepSpeed's third stage shards it.
    arguments = runs.arguments(
        run,
        num_train_epochs=recipe.epochs,
        warmup_steps=0.03,
        optim=OPTIMIZERS[recipe.optimizer],
        deepspeed=deepspeed and str(deepspeed),
        **hardware,
    )
    set_seed(recipe.seed)
    # Weights that learn stay in fp32, since bf16 would round small updates away.
    model = decoder.load_model(bf16=arguments.bf16 and recipe.lora_rank is not None)
    if recipe.lora_rank:
        model = _with_lora(model, recipe.lora_rank)
    collator = DataCollatorForSeq2Seq(decoder.tokenizer)
    trainer = runs.train(run, model, arguments, train_dataset=examples, data_collator=collator)

    if recipe.lora_rank:  # merged, so that a server or a quantizer loads it like any model
        trainer.model = model.merge_and_unload()
    trainer.model.config.use_cache = True  # Trainer turned it off
    runs.save(run, trainer)
    losses = [row["loss"] for row in trainer.state.log_history if "loss" in row]
    figures = {"examples": len(examples), "corrupted": examples.corrupted, "loss": losses[-1]}
    runs.finish(run, trainer, figures)
    return run.metrics


def _require(package: str) -> None:
    """These are built for particular GPUs, so no extra installs them."""
    if find_spec(package) is None:
        raise HebspaceError(f"this needs {package}: run pip install {package}")


def _with_lora(model: Any, rank: int) -> Any:
    from peft import LoraConfig, get_peft_model

    settings = LoraConfig(
        task_type="CAUSAL_LM",
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        # GPT-2 and its kin store their weights transposed.
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in model.modules()),
    )
    return get_peft_model(model, settings)
