"""The pretraining run, and its validation perplexity."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import transformers

from hebspace_cli.training import runs
from hebspace_cli.training.pretrained import IGNORED, load
from hebspace_cli.training.pretraining.architecture import new_model
from hebspace_cli.training.pretraining.documents import Corpus
from hebspace_cli.training.pretraining.masking import MaskingCollator
from hebspace_cli.training.pretraining.recipes import SHAPES, Recipe
from hebspace_cli.training.pretraining.sequences import load_sequences, prepare

# RoBERTa's optimizer settings.
OPTIMIZER = {"adam_beta2": 0.98, "adam_epsilon": 1e-6, "weight_decay": 0.01}


def pretrain(
    corpus: Corpus,
    recipe: Recipe,
    output: Path,
    eval_every: int | None,
    precision: str,
    device_batch_size: int | None,
) -> dict[str, Any]:
    """Write a Transformers model to `output`, and return its metrics."""
    # Sizes stand in for digests, which would read the whole corpus on every resume.
    files = [{"path": shard.source, "bytes": shard.size} for shard in corpus.shards]
    inputs = {
        "files": files,
        "datasets": corpus.hub_sets,
        "field": ", ".join(corpus.reading.fields),
    }
    run = runs.open_run(output, {**asdict(recipe), **OPTIMIZER, **inputs})
    if run.finished:
        return run.metrics
    prepared = run.checkpoints / "corpus"
    with runs.main_only() as main:
        if main:
            prepare(corpus, recipe, prepared)
    tokenizer = load(transformers.PreTrainedTokenizerFast, str(prepared))
    train, validation = load_sequences(prepared)

    transformers.set_seed(recipe.seed)
    model = new_model(recipe, len(tokenizer), tokenizer.pad_token_id)
    interval = eval_every or min(1000, math.ceil(recipe.steps / 10))
    micro_batch = max(1, SHAPES[recipe.size].micro_batch_tokens // recipe.max_length)
    args = runs.arguments(
        run,
        precision,
        device_batch_size or micro_batch,
        max_steps=recipe.steps,
        warmup_steps=int(recipe.warmup * recipe.steps),
        lr_scheduler_type="polynomial",
        lr_scheduler_kwargs={"lr_end": 0.0},
        eval_strategy="steps",
        eval_steps=interval,
        save_steps=interval,
        eval_on_start=run.last_checkpoint is None,
        logging_steps=min(100, math.ceil(recipe.steps / 100)),
        **OPTIMIZER,
    )
    collator = MaskingCollator(tokenizer, recipe.seed)
    trainer = runs.train(
        run,
        model,
        args,
        train_dataset=train,
        eval_dataset=collator.mask_once(validation),
        data_collator=collator,
        callbacks=[collator],
        compute_loss_func=runs.label_loss,
        processing_class=tokenizer,
        preprocess_logits_for_metrics=_loss_by_row,
        compute_metrics=_perplexity,
    )
    runs.save(run, trainer)
    curve = [row["eval_perplexity"] for row in trainer.state.log_history if "eval_loss" in row]
    metrics = {
        "perplexity": curve[-1],
        "initial_perplexity": curve[0],
        "parameters": model.num_parameters(),
        "vocabulary": len(tokenizer),
        "sequences": len(train),
        "epochs": trainer.state.epoch,
    }
    runs.finish(run, trainer, metrics)
    return run.metrics


def _loss_by_row(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    losses = torch.nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), labels.flatten(), reduction="none"
    )
    return losses.view_as(labels).sum(1)


def _perplexity(result: Any) -> dict[str, float]:
    mean_loss = result.predictions.sum() / (result.label_ids != IGNORED).sum()
    return {"perplexity": float(torch.tensor(mean_loss).exp())}
