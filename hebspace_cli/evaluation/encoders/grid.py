"""The paper's protocol: search a grid, choose on validation, score the choice on test."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from hebspace_cli.errors import HebspaceError
from hebspace_cli.evaluation.encoders import cell as cells
from hebspace_cli.evaluation.encoders.cell import WEIGHTS, Cell
from hebspace_cli.evaluation.encoders.encoding import length_statistics
from hebspace_cli.evaluation.encoders.report import averages, render, summarise
from hebspace_cli.evaluation.encoders.tasks import ENTITY_TASKS, Task, load_task
from hebspace_cli.evaluation.output import to_json
from hebspace_cli.training import runs
from hebspace_cli.training.pretrained import Encoder, open_encoder


@dataclass(frozen=True)
class Grid:
    tasks: Sequence[str]
    batch_sizes: Sequence[int]
    learning_rates: Sequence[float]
    seed: int
    seeds: int
    epochs: int
    patience: int
    max_steps: Mapping[str, int]  # by task
    max_length: int
    freeze_embeddings: bool
    precision: str
    device_batch_size: int | None

    def cells(self, encoder: Encoder, task: Task) -> list[Cell]:
        shared = asdict(self) | {
            "max_steps": self.max_steps.get(task.name),
            "max_length": min(self.max_length, encoder.positions),
            "precision": "bf16" if runs.uses_bf16(self.precision) else "fp32",
        }
        return [
            msgspec.convert(shared | {"batch_size": size, "learning_rate": rate}, Cell)
            for size, rate in product(self.batch_sizes, self.learning_rates)
        ]


def evaluate(
    models: Sequence[str], grid: Grid, output: Path, data: Path | None, save_ner: Path | None
) -> dict[str, Any]:
    """The report, which is also written to `output` as results.json and results.txt."""
    # Whatever can be refused is refused before hours of training.
    ner_task = _task_to_save(grid, save_ner) if save_ner else None
    tasks = [load_task(name, data) for name in grid.tasks]
    encoders = [open_encoder(name) for name in dict.fromkeys(models)]

    results = {}
    for encoder in encoders:
        scores = {task.name: _search(encoder, task, grid, output) for task in tasks}
        results[encoder.name] = {"tasks": scores, "averages": averages(scores)}
    report: dict[str, Any] = {"settings": asdict(grid), "models": results}

    if save_ner and ner_task:
        best = max(encoders, key=lambda e: results[e.name]["tasks"][ner_task]["validation"])
        chosen = Cell(**results[best.name]["tasks"][ner_task]["chosen"])
        task = tasks[grid.tasks.index(ner_task)]
        _save_weights(best, task, chosen, grid, output, save_ner)
        report["saved_ner"] = {"folder": str(save_ner), "model": best.name, "task": ner_task}
    if runs.is_main():
        runs.write_text(output / "results.json", to_json(report))
        runs.write_text(output / "results.txt", render(report))
    return report


def _search(encoder: Encoder, task: Task, grid: Grid, output: Path) -> dict[str, Any]:
    def finished(cell: Cell) -> runs.Run:
        run = cells.open_cell(output, encoder, task, cell)
        if not run.finished:
            cells.fine_tune(run, encoder, task, cell, grid.device_batch_size)
        return run

    tried: dict[Cell, runs.Run] = {}
    for cell in grid.cells(encoder, task):
        tried[cell] = finished(cell)
        best = max(tried, key=lambda candidate: tried[candidate].metrics["validation"])
        _drop_weights([run for other, run in tried.items() if other != best])
    repeats = [finished(replace(best, seed=best.seed + n)) for n in range(1, grid.seeds)]
    _drop_weights(repeats)

    tests = [cells.score_on_test(run, task) for run in (tried[best], *repeats)]
    return {
        **summarise(tests),
        "validation": tried[best].metrics["validation"],
        "best_epoch": tried[best].metrics["best_epoch"],
        "chosen": asdict(best),
        "folder": str(tried[best].folder),
        "grid": [
            {
                "batch_size": cell.batch_size,
                "learning_rate": cell.learning_rate,
                "validation": run.metrics["validation"],
            }
            for cell, run in tried.items()
        ],
        "examples": {split: len(getattr(task, split)) for split in ("train", "validation", "test")},
        "lengths": length_statistics(task, encoder.tokenizer, best.max_length),
    }


def _drop_weights(losers: Sequence[runs.Run]) -> None:
    """A full grid of a large model would otherwise keep 40 GB."""
    if runs.is_main():
        for run in losers:
            shutil.rmtree(run.folder / WEIGHTS, ignore_errors=True)


def _task_to_save(grid: Grid, target: Path) -> str:
    """Scores on two tasks do not compare, so prefer NEMO, which knows more kinds of names."""
    wanted = [task for task in ENTITY_TASKS if task in grid.tasks]
    if not wanted:
        raise HebspaceError("--save-ner needs an NER task; add --task bmc or --task nemo")
    ours = "task" in runs.Run(target).settings
    if target.exists() and not ours and (not target.is_dir() or any(target.iterdir())):
        raise HebspaceError(f"{target}: exists and --save-ner did not write it; choose a new one")
    return wanted[-1]


def _save_weights(
    encoder: Encoder, task: Task, cell: Cell, grid: Grid, output: Path, target: Path
) -> None:
    run = cells.open_cell(output, encoder, task, cell)
    if not (run.folder / WEIGHTS).is_dir():  # it lost in a wider grid
        cells.fine_tune(run, encoder, task, cell, grid.device_batch_size)
    with runs.main_only() as main:
        if main:
            runs.write_json(target / runs.SETTINGS, run.settings)
            runs.write_json(target / runs.METRICS, run.metrics)
            shutil.copytree(run.folder / WEIGHTS, target, dirs_exist_ok=True)
