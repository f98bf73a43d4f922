"""Training the two networks, on freshly roughened text in every round."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from hebspace_cli.errors import HebspaceError
from hebspace_cli.spacing.bundled.windows import WIDTH, Windows, close_calls, lay_out
from hebspace_cli.training.bundled.examples import Examples
from hebspace_cli.training.bundled.loop import train
from hebspace_cli.training.bundled.networks import CharBert, FirstPass, Standardise, gap_loss
from hebspace_cli.training.bundled.recipe import Settings
from hebspace_cli.training.bundled.word_model import WordModel

Draw = Callable[[], Iterable[Examples]]
Columns = Sequence[np.ndarray]
Inputs = dict[str, Tensor]

REVIEWED_LOGITS = (-4.0, 6.5)  # wide enough for any threshold that users would set
LEAST_STEPS = 100  # in a round: small corpora get smaller batches
NARROW = {np.dtype(np.float32): np.dtype(np.float16), np.dtype(np.int32): np.dtype(np.uint16)}
WIDE = {narrow: wide for wide, narrow in NARROW.items()}


def fit_first_pass(draw: Draw, settings: Settings) -> tuple[FirstPass, Inputs]:
    """The trained network, and some of its inputs to check an export with."""

    def one_round() -> Columns:
        return _stack((e.gaps.features, e.gaps.ids, e.labels) for e in draw())

    def loss(features: Tensor, ids: Tensor, labels: Tensor) -> Tensor:
        return gap_loss(network(features, ids).float(), labels.float())

    first = one_round()
    spread = slice(None, None, len(first[0]) // 100_000 + 1)
    network = FirstPass(Standardise(_rows(first, spread)[0]))
    sample = _sample(("features", "ids"), first)
    batches = _batches(first, one_round, settings.first_pass_rounds, 1024)
    del first
    rates = [(network.parameters(), 4e-3)]
    train(network, loss, batches, rates, weight_decay=0.05, title="first pass")
    return network, sample


def fit_char_bert(
    draw: Draw, first_pass: FirstPass, words: WordModel, settings: Settings
) -> tuple[CharBert, Inputs]:
    def one_round() -> Columns:
        return _stack(_close_calls(examples, first_pass) for examples in draw())

    def loss(*batch: Tensor) -> Tensor:
        *windows, labels = batch
        present = Windows._make(windows).columns < WIDTH
        return gap_loss(network(*windows).float(), labels.float(), present)

    # The first pass stays on the CPU, so the char-BERT takes its own copy of what they share.
    standardise = deepcopy(first_pass.standardise)
    network = CharBert(standardise, words, settings.bert_layers, settings.bert_width)
    first = one_round()
    sample = _sample(Windows._fields, first)
    batches = _batches(first, one_round, settings.bert_rounds, 512)
    del first
    rates = [((p for p in network.parameters() if p.requires_grad), 2e-3)]
    train(network, loss, batches, rates, weight_decay=0.1, title="char-BERT")
    return network, sample


def _close_calls(batch: Examples, first_pass: FirstPass) -> Columns:
    with torch.no_grad():
        logits = first_pass(torch.tensor(batch.gaps.features), torch.tensor(batch.gaps.ids)).numpy()
    slots = close_calls(batch.words, batch.gaps, logits, *REVIEWED_LOGITS)
    return *lay_out(batch.codes, batch.words, batch.gaps, logits, slots), batch.labels[slots]


def _stack(batches: Iterable[Columns]) -> Columns:
    """Join batches column by column, at half width to fit more of them in memory."""
    stored = [[c.astype(NARROW.get(c.dtype, c.dtype)) for c in batch] for batch in batches]
    if sum(len(batch[0]) for batch in stored) < 2:
        raise HebspaceError("the training text gave no examples; give it more Hebrew text")
    return [np.concatenate(column) for column in zip(*stored, strict=True)]


def _rows(columns: Columns, rows: slice | np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(c[rows].astype(WIDE.get(c.dtype, c.dtype))) for c in columns]


def _sample(names: Sequence[str], columns: Columns) -> Inputs:
    return dict(zip(names, _rows(columns, slice(256)), strict=False))


def _batches(
    columns: Columns, one_round: Callable[[], Columns], rounds: int, size: int
) -> Iterator[tuple[float, list[Tensor]]]:
    for number in range(rounds):
        if number:
            columns = one_round()
        order = torch.randperm(len(columns[0])).numpy()
        steps = max(math.ceil(len(order) / size), min(LEAST_STEPS, math.ceil(len(order) / 16)))
        for step, rows in enumerate(np.array_split(order, steps)):
            yield (number + (step + 0.5) / steps) / rounds, _rows(columns, rows)
