"""Showing a Trainer's progress, and drawing its loss curve."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from tqdm import tqdm
from transformers import TrainerCallback

SHOWN = ("loss", "eval_loss", "eval_perplexity", "eval_f1")
log = logging.getLogger(__name__)


class Progress(TrainerCallback):
    """A bar on a terminal and lines elsewhere. Each checkpoint updates history.jsonl."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.bar = tqdm(disable=True)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self.bar = tqdm(
                total=state.max_steps, initial=state.global_step, unit="step", disable=None
            )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        figures = ", ".join(f"{name} {logs[name]:.4g}" for name in SHOWN if name in logs)
        if not figures or not state.is_world_process_zero:
            return
        if "loss" in logs and not self.bar.disable:
            self.bar.set_postfix_str(figures)
        else:
            with tqdm.external_write_mode():
                log.info("step %d/%d: %s", state.global_step, state.max_steps, figures)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            write_history(state.log_history, self.folder)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.close()


def write_history(history: Sequence[Mapping[str, float]], folder: Path) -> None:
    (folder / "history.jsonl").write_text("".join(json.dumps(row) + "\n" for row in history))


def plot_loss(history: Sequence[Mapping[str, float]], folder: Path) -> None:
    """Write the curve as loss.png, and its numbers as history.jsonl."""
    write_history(history, folder)
    figure = Figure(figsize=(7, 4))
    axes = figure.subplots()
    for key, label, style in (("loss", "training", "-"), ("eval_loss", "validation", "o-")):
        if rows := [row for row in history if key in row]:
            axes.plot([row["step"] for row in rows], [row[key] for row in rows], style, label=label)
    axes.set(xlabel="update", ylabel="loss")
    axes.legend()
    figure.savefig(folder / "loss.png", dpi=100)
