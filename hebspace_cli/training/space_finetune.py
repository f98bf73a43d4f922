"""Fine-tuning a character encoder by the space paper's sections 4.1 and 4.3.1 and appendix B."""

import math
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import transformers

from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.calibrate import calibrate
from hebspace_cli.gold.corrupt import corrupt_all
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import measures
from hebspace_cli.runtime.folder import open_folder
from hebspace_cli.runtime.hub import PAPER_THRESHOLD
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.training import runs
from hebspace_cli.training.export import hub as export_hub
from hebspace_cli.training.labelled import read_pairs
from hebspace_cli.training.pretrained import IGNORED, Encoder, open_encoder
from hebspace_cli.training.sentences import corruption_for, sample_sentences, version_of

LABELS = ("LABEL_0", "LABEL_1")  # as in the paper's model: 1 is a space before this character
LONGEST_SENTENCE = 500
MOST_HELD_OUT = 1000
PAPER_WARMUP, PAPER_STEPS = 500, 1875


@dataclass(frozen=True)
class Recipe:
    base: str
    examples: int
    keep_negatives: float
    epochs: int
    batch_size: int
    learning_rate: float
    warmup_steps: int | None
    seed: int


def fine_tune(
    texts: Sequence[str],
    reading: Reading,
    recipe: Recipe,
    output: Path,
    calibration: Sequence[str],
    **hardware: Any,
) -> dict[str, Any]:
    """Write a folder that both `fix` and Transformers load, and return its metrics.

    `hardware` is the precision and the device batch size.
    """
    labelled = [pair for path in calibration for pair in read_pairs(path)]
    encoder = open_encoder(recipe.base)
    export_hub.require_characters(recipe.base, encoder.tokenizer)
    corruption = corruption_for(output)
    training, validation = _draw_pairs(texts, reading, recipe, encoder, corruption)
    drawn = version_of(pair.output for pair in training)
    inputs = {"base_version": encoder.version, "texts": texts, "sentences_version": drawn}
    run = runs.open_run(output, {**asdict(recipe), **corruption, **inputs})
    if not run.finished:
        _train(run, encoder, recipe, training, validation, hardware)
    # Apart from the run, so that another calibration needs no more training.
    with runs.main_only() as main:
        if main and labelled:
            calibrate(open_folder(output), labelled)
    return run.metrics | {"threshold": open_folder(output).threshold}


def label_rows(
    pairs: Sequence[Pair], encoder: Encoder, keep_negatives: float, seed: int
) -> list[dict[str, list[int]]]:
    """Every missing space is a label, and so is that share of the other characters."""
    rng = random.Random(seed)
    rows = []
    for pair in pairs:
        encoded = encoder.tokenizer(
            pair.input,
            truncation=True,
            max_length=encoder.positions,
            return_special_tokens_mask=True,
            split_special_tokens=True,
        )
        labels = [
            0 if not special and rng.random() < keep_negatives else IGNORED
            for special in encoded["special_tokens_mask"]
        ]
        # By offset, since niqqud has no token and an ellipsis has three.
        for token in map(encoded.char_to_token, pair.gaps):
            if token is not None:
                labels[token] = 1
        rows.append({"input_ids": encoded["input_ids"], "labels": labels})
    return rows


def _draw_pairs(
    texts: Sequence[str],
    reading: Reading,
    recipe: Recipe,
    encoder: Encoder,
    corruption: dict[str, bool],
) -> tuple[list[Pair], list[Pair]]:
    """The paper corrupts a fifth of its sentences and trains on those alone, so all of ours are."""
    longest = min(LONGEST_SENTENCE, encoder.positions - 2)
    count = recipe.examples + MOST_HELD_OUT
    sentences = sample_sentences(texts, reading, count, longest=longest, seed=recipe.seed)
    if len(sentences) < 2:
        raise HebspaceError(f"{texts[0]}: one sentence is too little to train on; give more text")
    held_out = min(MOST_HELD_OUT, math.ceil(len(sentences) / 20))
    training = list(corrupt_all(sentences, seed=recipe.seed, **corruption))[held_out:]
    # As in the paper's test set, these lose spaces between words alone.
    return training[: recipe.examples], list(corrupt_all(sentences[:held_out], seed=recipe.seed))


def _train(
    run: runs.Run,
    encoder: Encoder,
    recipe: Recipe,
    training: Sequence[Pair],
    validation: Sequence[Pair],
    hardware: dict[str, Any],
) -> None:
    steps = recipe.epochs * math.ceil(len(training) / recipe.batch_size)
    warmup = recipe.warmup_steps
    if warmup is None:
        warmup = PAPER_WARMUP * min(steps, PAPER_STEPS) // PAPER_STEPS
    schedule: dict[str, Any] = {"num_train_epochs": recipe.epochs, "warmup_steps": warmup}
    args = runs.arguments(run, **hardware, **schedule, eval_strategy="steps", eval_steps=0.2)
    transformers.set_seed(recipe.seed)  # the new head's weights
    # No processing_class: Trainer would put its padding id in the config, from which RoBERTa
    # numbers its positions. The collator's tokenizer is saved all the same.
    trainer = runs.train(
        run,
        encoder.model(transformers.AutoModelForTokenClassification, LABELS),
        args,
        train_dataset=label_rows(training, encoder, recipe.keep_negatives, recipe.seed),
        eval_dataset=label_rows(validation, encoder, 1.0, recipe.seed),
        data_collator=transformers.DataCollatorForTokenClassification(encoder.tokenizer),
        compute_loss_func=runs.label_loss,
        preprocess_logits_for_metrics=lambda logits, _: logits.float().softmax(-1)[..., 1],
        compute_metrics=_accuracy,
    )
    runs.save(run, trainer)
    with runs.main_only() as main:
        if main:
            export_hub.write_hub_model(str(run.folder), run.folder)
    last = [row for row in trainer.state.log_history if "eval_f1" in row][-1]
    figures = {name: last[f"eval_{name}"] for name in ("precision", "recall", "f1")}
    counts = {"examples": len(training), "held_out": len(validation)}
    runs.finish(run, trainer, figures | counts | {"warmup_steps": warmup})


def _accuracy(result: Any) -> dict[str, float]:
    """Over every character of the held-out sentences, at the paper's threshold."""
    found = (result.predictions >= PAPER_THRESHOLD) & (result.label_ids != IGNORED)
    gold = result.label_ids == 1
    values = measures((found & gold).sum(), (found & ~gold).sum(), (gold & ~found).sum(), 1)
    return {name: float(np.nan_to_num(values[name])) for name in ("precision", "recall", "f1")}
