"""What every Transformers training run shares: its folder, devices, resuming and records.

run = open_run(folder, settings)
if not run.finished:
    trainer = train(run, model, arguments(run, "auto", None), train_dataset=...)
    save(run, trainer)
    finish(run, trainer, metrics)
"""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec
import torch
import transformers
from accelerate import PartialState
from transformers import PrinterCallback, Trainer, TrainingArguments
from transformers.trainer_utils import sort_checkpoints

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.atomic import replacing
from hebspace_cli.training.progress import Progress, plot_loss

FORMAT = 1
SETTINGS = "settings.json"
METRICS = "metrics.json"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def last_checkpoint(self) -> str | None:
        # Trainer writes this file last, so a checkpoint without it was cut short.
        saved = sort_checkpoints(str(self.checkpoints))
        return next((p for p in reversed(saved) if Path(p, "trainer_state.json").is_file()), None)

    @property
    def finished(self) -> bool:
        return (self.folder / METRICS).is_file()

    @property
    def begun(self) -> bool:
        """Whether it has anything to lose."""
        return self.finished or self.last_checkpoint is not None

    @property
    def settings(self) -> dict[str, Any]:
        """Empty if the folder holds no run."""
        stored = read_json(self.folder / SETTINGS) if (self.folder / SETTINGS).is_file() else {}
        return stored if isinstance(stored, dict) and "format" in stored else {}

    @property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.folder / METRICS)


def processes() -> PartialState:
    """This process and, under `torchrun`, its peers."""
    # The others wait for hours while the main process prepares a large corpus.
    return PartialState(cpu=not torch.accelerator.is_available(), timeout=timedelta(days=2))


def is_main() -> bool:
    return bool(processes().is_main_process)


@contextmanager
def main_only() -> Iterator[bool]:
    """Yields true in the one process that may write; the others wait before and after."""
    processes().wait_for_everyone()
    yield is_main()
    processes().wait_for_everyone()


def open_run(folder: Path, settings: Mapping[str, Any]) -> Run:
    """Start a run in `folder`, or take up the one there if it has the same settings."""
    # Loading reports and bars for every file saved would bury the run's own progress.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    wanted = msgspec.json.decode(msgspec.json.encode({"format": FORMAT, **settings}, enc_hook=str))
    run = Run(folder)
    stored = run.settings
    if not stored and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HebspaceError(f"{folder}: exists and holds no training run; choose a new folder")
    changed = sorted(key for key in stored | wanted if stored.get(key) != wanted.get(key))
    if changed and run.begun:
        raise HebspaceError(
            f"{folder}: holds a run with other settings ({', '.join(changed)}); "
            "repeat its command to resume it, or choose another folder"
        )
    with main_only() as main:
        if main and changed:
            shutil.rmtree(run.checkpoints, ignore_errors=True)
            write_json(folder / SETTINGS, wanted)
    return run


def uses_bf16(precision: str) -> bool:
    """`auto` is bf16 only where the hardware has it, since emulating it is slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    on_cpu = not torch.accelerator.is_available()
    return on_cpu and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def arguments(run: Run, precision: str, device_batch_size: int | None, **overrides: Any) -> Any:
    """Trainer's arguments, with the seed, batch size and learning rate of the run's settings."""
    settings = run.settings
    batch_size = settings["batch_size"]  # over all devices, so that recipes hold on any machine
    share, uneven = divmod(batch_size, processes().num_processes)
    if uneven:
        raise HebspaceError(
            f"a batch of {batch_size} does not divide among {processes().num_processes} "
            "processes; change --batch-size or the number of processes"
        )
    most = min(share, device_batch_size or share)
    micro_batch = max(size for size in range(1, most + 1) if share % size == 0)
    defaults = {
        "output_dir": str(run.checkpoints),
        "seed": settings["seed"],
        "learning_rate": settings["learning_rate"],
        "per_device_train_batch_size": micro_batch,
        "per_device_eval_batch_size": micro_batch,
        "gradient_accumulation_steps": share // micro_batch,
        "use_cpu": not torch.accelerator.is_available(),
        "bf16": uses_bf16(precision),
        "optim": "adamw_torch_fused",
        "logging_steps": 0.01,
        "logging_first_step": True,
        "save_steps": 0.1,
        "save_total_limit": 1,
        "restore_callback_states_from_checkpoint": True,
        "ddp_find_unused_parameters": False,
        "disable_tqdm": True,
        "report_to": "none",
    }
    chosen = TrainingArguments(**defaults | overrides)
    # Without torchrun, Trainer would multiply the batch by the number of GPUs.
    chosen._n_gpu = min(chosen.n_gpu, 1)
    return chosen


def label_loss(outputs: Any, labels: torch.Tensor, num_items_in_batch: Any = None) -> torch.Tensor:
    """An encoder's `compute_loss_func`: the mean over all of an update's labels.

    The encoders' own losses take a mean of each part, so the update would depend on the devices.
    """
    logits = outputs.logits.flatten(0, -2).float()
    total = torch.nn.functional.cross_entropy(logits, labels.flatten(), reduction="sum")
    count = (labels >= 0).sum() if num_items_in_batch is None else num_items_in_batch
    return total / count.clamp(min=1)


class RunTrainer(Trainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        sampler = super()._get_train_sampler(train_dataset)
        if self.args.train_sampling_strategy == "batch_rebalance":
            # Trainer leaves this sampler's seed at 42, and the sampler adds the epoch to it.
            sampler.seed = self.args.seed * 1000
        return sampler

    def _save(self, output_dir: Any = None, state_dict: Any = None) -> None:
        super()._save(output_dir, state_dict)
        # A pickle of this machine's paths has no place in a model that people share.
        Path(output_dir or self.args.output_dir, "training_args.bin").unlink(missing_ok=True)


def train(run: Run, model: Any, args: TrainingArguments, **parts: Any) -> Trainer:
    """Train from the last whole checkpoint, if there is one. `parts` are Trainer's arguments."""
    trainer = RunTrainer(model=model, args=args, **parts)
    trainer.remove_callback(PrinterCallback)  # it prints to standard output
    trainer.add_callback(Progress(run.folder))
    checkpoint = run.last_checkpoint
    if checkpoint and is_main():
        log.info("Resuming from %s", checkpoint)
    try:
        trainer.train(resume_from_checkpoint=checkpoint)
    except torch.OutOfMemoryError:
        raise HebspaceError("the GPU ran out of memory; lower --device-batch-size") from None
    return trainer


def save(run: Run, trainer: Trainer) -> None:
    # Trainer leaves a loss that is not a number out of its log, so ask the weights.
    if not all(weights.isfinite().all() for weights in trainer.model.parameters()):
        raise HebspaceError(f"{run.folder}: diverged; lower --learning-rate, in a new folder")
    trainer.save_model(str(run.folder))


def finish(run: Run, trainer: Trainer, metrics: Mapping[str, Any]) -> None:
    """Record the run as finished. Call it last, in every process."""
    with main_only() as main:
        if main:
            plot_loss(trainer.state.log_history, run.folder)
            conditions = {
                "steps": trainer.state.global_step,
                "device": trainer.args.device.type,
                "processes": trainer.args.world_size,
                "arithmetic": "bf16" if trainer.args.bf16 else "fp32",
                "torch": torch.__version__,
                "transformers": transformers.__version__,
            }
            write_json(run.folder / METRICS, {"format": FORMAT, **metrics, **conditions})
            shutil.rmtree(run.checkpoints, ignore_errors=True)


def read_json(path: Path) -> Any:
    """Not by msgspec, since a run's figures may be NaN or infinite."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise HebspaceError(f"{path}: unreadable ({error}); delete its folder and rerun") from None


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False))


def write_text(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(text + "\n", "utf-8")
    except OSError as error:
        raise HebspaceError(f"{path}: {error.strerror}; choose a writable folder") from None
