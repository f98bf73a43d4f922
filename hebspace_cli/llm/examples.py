"""Training examples: sentences, some corrupted, with the loss on the answer alone."""

import logging
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.llm.decoder import Decoder
from hebspace_cli.training.pretrained import IGNORED

log = logging.getLogger(__name__)


class Examples:
    """A data set for Trainer."""

    def __init__(self, pairs: Iterable[Pair], decoder: Decoder) -> None:
        self._rows: list[tuple[NDArray[np.int32], int]] = []  # tokens, and how many are prompt
        self.corrupted = skipped = 0
        for pair in pairs:
            prompt = decoder.src_tokens(pair.input)
            tokens = [*decoder.src_tokens(pair.input, pair.output), decoder.tokenizer.eos_token_id]
            # Cutting an example short would teach the model to drop text. And where one token
            # spans prompt and answer, the model would learn a prompt that it never gets.
            if len(tokens) > decoder.context or tokens[: len(prompt)] != prompt:
                skipped += 1
                continue
            self._rows.append((np.array(tokens, np.int32), len(prompt)))
            self.corrupted += pair.input != pair.output
        if not self._rows:
            raise HebspaceError(
                f"{decoder.name}: no sentence fits its {decoder.context} tokens; "
                "give shorter sentences or another model"
            )
        if skipped:
            log.info("Left out %d sentences that do not fit the model.", skipped)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> dict[str, list[int]]:
        array, prompt_length = self._rows[index]
        tokens = array.tolist()
        return {"input_ids": tokens, "labels": [IGNORED] * prompt_length + tokens[prompt_length:]}
