"""One cell of the grid: fine-tuning one encoder on one task with one set of hyperparameters."""

import hashlib
import json
import logging
import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import seqeval.metrics
import sklearn.metrics
import transformers as hf

from hebspace_cli.evaluation.encoders.encoding import encode
from hebspace_cli.evaluation.encoders.tasks import Example, Task
from hebspace_cli.training import runs
from hebspace_cli.training.pretrained import Encoder

WARMUP = 0.1
PREDICTIONS = "test-predictions.json"
WEIGHTS = "model"
# By whether the task tags entities.
HEADS = {
    True: (hf.AutoModelForTokenClassification, hf.DataCollatorForTokenClassification),
    False: (hf.AutoModelForSequenceClassification, hf.DataCollatorWithPadding),
}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cell:
    """Everything that changes a result, besides the encoder and the data."""

    batch_size: int
    learning_rate: float
    seed: int
    epochs: int
    patience: int
    max_steps: int | None
    max_length: int
    freeze_embeddings: bool
    precision: str


def score(task: Task, examples: Sequence[Example], predicted: list[list[str]]) -> float:
    """Entity micro-F1 or macro-F1 over classes, in percent."""
    gold = [list(example.labels) for example in examples]
    if task.tags_entities:
        return 100 * float(seqeval.metrics.f1_score(gold, predicted, zero_division=0))
    return 100 * float(sklearn.metrics.f1_score(gold, predicted, average="macro"))


def open_cell(output: Path, encoder: Encoder, task: Task, cell: Cell) -> runs.Run:
    """A cell's folder is named by its settings, so a result is reused only where it holds."""
    versions = {"model_version": encoder.version, "data_version": task.version}
    settings = {"model": encoder.name, "task": task.name, **versions, **asdict(cell)}
    stamp = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
    model = re.sub(r"[^\w.]+", "-", encoder.name).strip("-.")[-100:]
    name = f"bs{cell.batch_size}-lr{cell.learning_rate:g}-seed{cell.seed}-{stamp}"
    return runs.open_run(output / model / task.name / name, settings)


def fine_tune(
    run: runs.Run, encoder: Encoder, task: Task, cell: Cell, device_batch_size: int | None
) -> None:
    """Train, go back to the best epoch, and store its test predictions without scoring them."""
    if runs.is_main():
        log.info("Training %s", run.folder)
    train, validation, test = (
        encode(task, examples, encoder.tokenizer, cell.max_length)
        for examples in (task.train, task.validation, task.test)
    )
    steps = cell.epochs * math.ceil(len(train.rows) / cell.batch_size)
    args = runs.arguments(
        run,
        cell.precision,
        device_batch_size,
        max_steps=min(steps, cell.max_steps or steps),
        warmup_steps=WARMUP,
        # Random batches. One that is split is split by length, which saves padding.
        train_sampling_strategy="batch_rebalance",
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        metric_for_best_model="f1",
    )
    head, collator = HEADS[task.tags_entities]
    hf.set_seed(cell.seed)  # the new head's weights
    model = encoder.model(head, task.labels)
    model.get_input_embeddings().requires_grad_(not cell.freeze_embeddings)
    trainer = runs.train(
        run,
        model,
        args,
        train_dataset=train.rows,
        eval_dataset=validation.rows,
        data_collator=collator(encoder.tokenizer),
        compute_loss_func=runs.label_loss,
        preprocess_logits_for_metrics=lambda logits, _: logits.argmax(-1),
        compute_metrics=lambda result: {
            "f1": score(task, task.validation, validation.decode(result.predictions))
        },
        callbacks=[hf.EarlyStoppingCallback(cell.patience)],
    )

    trainer.compute_metrics = None
    predicted = test.decode(trainer.predict(test.rows).predictions)
    if runs.is_main():
        runs.write_json(run.folder / PREDICTIONS, [" ".join(labels) for labels in predicted])
    if task.tags_entities:
        trainer.save_model(run.folder / WEIGHTS)
    state = trainer.state
    best = next(row for row in state.log_history if row.get("eval_f1") == state.best_metric)
    runs.finish(run, trainer, {"validation": best["eval_f1"], "best_epoch": best["epoch"]})


def score_on_test(run: runs.Run, task: Task) -> float:
    return score(task, task.test, [row.split() for row in runs.read_json(run.folder / PREDICTIONS)])
