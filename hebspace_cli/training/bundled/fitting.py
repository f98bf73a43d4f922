"""Training the networks, on freshly roughened text in every round."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hebspace_cli.errors import HebspaceError
from hebspace_cli.spacing.bundled.features import GATE_FEATURES
from hebspace_cli.spacing.bundled.perceptron import Perceptron
from hebspace_cli.spacing.bundled.screen import GLUED, HERE, Gaps
from hebspace_cli.spacing.bundled.windows import SLOTS, Windows, close_calls, lay_out
from hebspace_cli.training.bundled.examples.gaps import Examples
from hebspace_cli.training.bundled.loop import train
from hebspace_cli.training.bundled.networks import CharBert, FirstPass, Small, Standardise, gap_loss
from hebspace_cli.training.bundled.recipe import Settings
from hebspace_cli.training.bundled.word_model import WordModel

Draw = Callable[[], Iterable[Examples]]
Columns = Sequence[np.ndarray]
Inputs = dict[str, Tensor]

REVIEWED_LOGITS, SURE_PLACE = (-4.0, 10.0), 4.0  # wide enough for any threshold and record
# Windows that the first pass has all but settled teach little, so only a share of them is kept.
EASY_GLUED, EASY_SHARE = 5.0, 0.25
LEAST_STEPS = 100  # in a round: small corpora get smaller batches
SMALL_EPOCHS = 5
HALVED = {np.dtype(np.float32): np.dtype(np.float16), np.dtype(np.int32): np.dtype(np.uint16)}
RESTORED = {torch.float16: torch.float32, torch.uint16: torch.int32}


def fit_gate(examples: Iterable[Examples]) -> Perceptron:
    columns = _stack((e.gaps.features[:, GATE_FEATURES], e.labels) for e in examples)
    network = Small(_standardise(columns), 2)

    def loss(features: Tensor, labels: Tensor) -> Tensor:
        return gap_loss(network(features).float(), labels.float())

    return _fit_small(network, loss, columns, "gate")


def fit_record(examples: Iterable[Columns]) -> Perceptron:
    columns = _stack(examples)
    network = Small(_standardise(columns), 1)

    def loss(features: Tensor, glued: Tensor, labels: Tensor) -> Tensor:
        shifted = glued + network(features)[:, 0].float()
        return functional.binary_cross_entropy_with_logits(shifted, labels.float())

    return _fit_small(network, loss, columns, "record")


def _fit_small(
    network: Small, loss: Callable[..., Tensor], columns: Columns, title: str
) -> Perceptron:
    batches = _batches([columns], lambda: [columns], SMALL_EPOCHS, 1024)
    train(network, loss, batches, [(network.parameters(), 1e-2)], weight_decay=0.02, title=title)
    return network.perceptron()


def fit_first_pass(draw: Draw, settings: Settings) -> tuple[FirstPass, Inputs]:
    """The trained network, and some of its inputs to check an export with."""

    def one_round() -> list[Columns]:
        return [_stack((e.gaps.features, e.gaps.ids, e.labels[e.gaps.rows >= 0]) for e in draw())]

    def loss(features: Tensor, ids: Tensor, labels: Tensor) -> Tensor:
        return gap_loss(network(features, ids).float(), labels.float())

    first = one_round()
    network = FirstPass(_standardise(first[0]))
    sample = _sample(("features", "ids"), first[0])
    batches = _batches(first, one_round, settings.first_pass_rounds, 1024)
    del first
    rates = [(network.parameters(), 4e-3)]
    train(network, loss, batches, rates, weight_decay=0.05, title="first pass")
    return network, sample


def fit_char_bert(
    draw: Draw, first_pass: FirstPass, words: WordModel, settings: Settings
) -> tuple[CharBert, Inputs]:
    def one_round() -> list[Columns]:
        """A group for each number of filled slots."""
        groups = zip(*(_close_calls(examples, first_pass) for examples in draw()), strict=True)
        return [_stack(group, fewest=0) for group in groups]

    def loss(*batch: Tensor) -> Tensor:
        *windows, labels = batch
        return gap_loss(network(*windows).float(), labels.float())

    # The first pass stays on the CPU, so the char-BERT takes its own copy of what they share.
    standardise = deepcopy(first_pass.standardise)
    network = CharBert(standardise, words, settings.bert_layers, settings.bert_width)
    first = one_round()
    # An export fixes an axis whose sample has one row or slot.
    fullest = _stack([max(first[1:], key=lambda columns: len(columns[0]))])
    sample = _sample(Windows._fields, fullest)
    batches = _batches(first, one_round, settings.bert_rounds, 512)
    del first, fullest
    rates = [((p for p in network.parameters() if p.requires_grad), 2e-3)]
    train(network, loss, batches, rates, weight_decay=0.1, title="char-BERT")
    return network, sample


def score_gaps(first_pass: FirstPass, gaps: Gaps) -> None:
    with torch.no_grad():
        logits = first_pass(torch.from_numpy(gaps.features), torch.from_numpy(gaps.ids))
    gaps.logits[gaps.rows >= 0] = logits.numpy()


def _close_calls(batch: Examples, first_pass: FirstPass) -> list[Columns]:
    gaps = batch.gaps
    score_gaps(first_pass, gaps)
    slots = close_calls(batch.words, gaps, gaps.logits, REVIEWED_LOGITS, SURE_PLACE)
    logits, empty = gaps.logits[slots], slots < 0
    easy = (logits[..., GLUED] > EASY_GLUED) & (abs(logits[..., HERE]) > SURE_PLACE) | empty
    slots = slots[~easy.all(axis=1) | (torch.rand(len(slots)).numpy() < EASY_SHARE)]
    groups = (slots[(slots >= 0).sum(axis=1) == count, :count] for count in range(1, SLOTS + 1))
    return [(*lay_out(batch.codes, batch.words, gaps, s), batch.labels[s]) for s in groups]


def _stack(batches: Iterable[Columns], fewest: int = 2) -> Columns:
    """Join batches column by column, at half width to fit more of them in memory."""
    stored = [[c.astype(HALVED.get(c.dtype, c.dtype)) for c in batch] for batch in batches]
    if not stored or sum(len(batch[0]) for batch in stored) < fewest:
        raise HebspaceError("the training text gave no examples; give it more Hebrew text")
    return [np.concatenate(column) for column in zip(*stored, strict=True)]


def _rows(columns: Columns, rows: slice | np.ndarray) -> list[Tensor]:
    picked = (torch.from_numpy(np.ascontiguousarray(column[rows])) for column in columns)
    return [tensor.to(RESTORED.get(tensor.dtype, tensor.dtype)) for tensor in picked]


def _standardise(columns: Columns) -> Standardise:
    return Standardise(_rows(columns, slice(None, None, len(columns[0]) // 100_000 + 1))[0])


def _sample(names: Sequence[str], columns: Columns) -> Inputs:
    return dict(zip(names, _rows(columns, slice(256)), strict=False))


def _batches(
    groups: list[Columns], one_round: Callable[[], list[Columns]], rounds: int, size: int
) -> Iterator[tuple[float, list[Tensor]]]:
    """Each batch comes from one group."""
    for number in range(rounds):
        if number:
            groups = one_round()
        total = sum(len(columns[0]) for columns in groups)
        rows = min(size, max(16, total // LEAST_STEPS))
        batches = [
            (columns, part)
            for columns in groups
            if (count := len(columns[0]))
            for part in np.array_split(torch.randperm(count).numpy(), math.ceil(count / rows))
        ]
        for step, index in enumerate(torch.randperm(len(batches)).tolist()):
            yield (number + (step + 0.5) / len(batches)) / rounds, _rows(*batches[index])
