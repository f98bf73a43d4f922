"""Training the two networks."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from hebspace_cli.errors import HebspaceError
from hebspace_cli.spacing.windows import Windows, close_calls, lay_out
from hebspace_cli.training.bundled.examples import Examples
from hebspace_cli.training.bundled.networks import CharBert, FirstPass, Standardise, gap_loss
from hebspace_cli.training.bundled.recipe import Settings
from hebspace_cli.training.runs import uses_bf16

Inputs = dict[str, Tensor]

REVIEWED_LOGITS = (-4.0, 6.5)  # wide enough for any threshold that users would set
LEAST_STEPS = 300  # small corpora get more epochs


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit_first_pass(examples: Iterable[Examples], settings: Settings) -> tuple[FirstPass, Inputs]:
    """The trained network, and some of its inputs to check an export with."""
    columns = _stack((e.gaps.numbers, e.gaps.ids, e.labels) for e in examples)
    numbers = columns[0]
    network = FirstPass(Standardise(numbers[:: len(numbers) // 100_000 + 1].float()))

    def loss(numbers: Tensor, ids: Tensor, labels: Tensor) -> Tensor:
        return gap_loss(network(numbers, ids).float(), labels.float())

    _fit(network, loss, columns, settings.first_pass_epochs, 1024, 4e-3, "first pass")
    return network, _sample(("numbers", "ids"), columns)


def fit_char_bert(
    examples: Iterable[Examples], first: FirstPass, settings: Settings
) -> tuple[CharBert, Inputs]:
    columns = _stack(_close_calls(batch, first) for batch in examples)
    network = CharBert(first.standardise, settings.bert_layers, settings.bert_width)

    def loss(*batch: Tensor) -> Tensor:
        *windows, labels = batch
        return gap_loss(network(*windows).float(), labels.float(), windows[1] >= 0)

    _fit(network, loss, columns, settings.bert_epochs, 256, 2e-3, "char-BERT")
    return network, _sample(Windows._fields, columns)


def _close_calls(batch: Examples, first: FirstPass) -> tuple[np.ndarray, ...]:
    with torch.no_grad():
        logits = first(torch.tensor(batch.gaps.numbers), torch.tensor(batch.gaps.ids)).numpy()
    slots = close_calls(batch.words, batch.gaps, logits, *REVIEWED_LOGITS)
    return *lay_out(batch.codes, batch.words, batch.gaps, logits, slots), batch.labels[slots]


def _stack(batches: Iterable[Sequence[np.ndarray]]) -> list[Tensor]:
    """Join batches column by column, at half width to fit more of them in memory."""
    halves = {np.dtype(np.float32): np.float16, np.dtype(np.int32): np.int16}
    stored = [[c.astype(halves.get(c.dtype, c.dtype)) for c in batch] for batch in batches]
    if sum(len(batch[0]) for batch in stored) < 2:
        raise HebspaceError("the training text gave no examples; give it more Hebrew text")
    return [torch.from_numpy(np.concatenate(column)) for column in zip(*stored, strict=True)]


def _widen(stored: Tensor) -> Tensor:
    widths = {torch.float16: torch.float32, torch.int16: torch.int32}
    return stored.to(widths.get(stored.dtype, stored.dtype))


def _sample(names: Sequence[str], columns: Sequence[Tensor]) -> Inputs:
    return {name: _widen(column[:256]) for name, column in zip(names, columns, strict=False)}


def _fit(
    network: nn.Module,
    loss_of: Callable[..., Tensor],
    columns: Sequence[Tensor],
    epochs: int,
    batch_size: int,
    learning_rate: float,
    title: str,
) -> None:
    where, bf16 = device(), uses_bf16("auto")
    network.to(where).train()
    size = len(columns[0])
    batch_size = min(batch_size, max(32, size // 100))
    batches = math.ceil(size / batch_size)
    epochs = max(epochs, math.ceil(LEAST_STEPS / batches))
    steps = epochs * batches
    optimizer = torch.optim.AdamW(
        network.parameters(), learning_rate, (0.9, 0.99), weight_decay=0.05, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(20 * (step + 1) / steps, 1 - step / steps)
    )
    recent = 0.0
    with tqdm(total=steps, desc=title, unit="step", mininterval=1) as progress:
        for _ in range(epochs):
            for rows in torch.randperm(size).split(batch_size):
                batch = [_widen(column[rows].to(where)) for column in columns]
                with torch.autocast(where.type, torch.bfloat16, enabled=bf16):
                    loss = loss_of(*batch)
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimizer.step()
                schedule.step()
                recent += (loss.item() - recent) / min(schedule.last_epoch, 500)
                progress.set_postfix_str(f"loss {recent:.4f}", refresh=False)
                progress.update()
    network.cpu().eval()
