"""A stored tokenizer, under either interface of the tokenizers library.

Transformers holds the library at 0.x and a plain install gets 1.x, which gives ids and no offsets.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tokenizers

from hebspace_cli.errors import HebspaceError, first_line

TOKENIZER = "tokenizer.json"


class Tokenizer:
    """Thread-safe. A "[SEP]" in the corpus is only text to it."""

    def __init__(self, path: Path) -> None:
        self._encode: Any
        try:
            stored = tokenizers.Tokenizer.from_file(str(path))
            if hasattr(stored, "compile"):
                stored = stored.compile()
                self._encode = partial(stored.encode_batch, encode_special_tokens=True)
            else:
                stored.encode_special_tokens = True
                self._encode = stored.encode_batch_fast
        except Exception as error:  # 0.x raises `Exception` itself
            raise HebspaceError(
                f"{path}: tokenizers {tokenizers.__version__} cannot read it "
                f"({first_line(error)}); install the version that exported the model"
            ) from None
        self.space: int | None = stored.token_to_id(" ")

    def encode(self, texts: Sequence[str], *, special: bool = True) -> list[list[int]]:
        """`special` adds the tokens that open and close a model's input."""
        return [each.ids for each in self._encode(texts, add_special_tokens=special)]


def shared_start(*rows: Sequence[int]) -> int:
    """How many tokens all the rows begin with."""
    differing = (at for at, ids in enumerate(zip(*rows, strict=False)) if len(set(ids)) > 1)
    return next(differing, min(map(len, rows)))
