"""BERT's masking: 15% of tokens, each chosen on its own, and anew in every epoch."""

import zlib
from collections.abc import Iterable
from typing import Any

import torch
import transformers

from hebspace_cli.errors import HebspaceError
from hebspace_cli.training.pretrained import IGNORED

Row = dict[str, list[int]]


class MaskingCollator(transformers.TrainerCallback):
    """Trainer's collator, and a callback so that it knows the epoch.

    Masks follow from the seed, the epoch and the batch. Drawn from torch's own generator, they
    would differ after a resume, since batches are made ahead of the step that saves its state.
    """

    def __init__(self, tokenizer: Any, seed: int) -> None:
        self._mask = transformers.DataCollatorForLanguageModeling(tokenizer)
        self._pad = transformers.DataCollatorForTokenClassification(tokenizer)
        self._seed = seed
        self._epoch = 0

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._epoch = int(state.epoch)

    def __call__(self, rows: list[Row]) -> Any:
        if "labels" in rows[0]:  # from `mask_once`
            return self._pad(rows)
        stamp = zlib.crc32(repr((self._seed, self._epoch, rows)).encode())
        self._mask.generator = torch.Generator().manual_seed(stamp)
        return self._mask(rows)

    def mask_once(self, sequences: Iterable[Row]) -> list[Row]:
        """The same masks at every validation, so that the curve shows only the model changing."""
        batches = (self([sequence]) for sequence in sequences)
        rows = [{key: each[key][0].tolist() for key in ("input_ids", "labels")} for each in batches]
        rows = [row for row in rows if max(row["labels"]) != IGNORED]
        if not rows:
            raise HebspaceError("too little text to hold some out for validation; give more")
        return rows
