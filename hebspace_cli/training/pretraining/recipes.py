"""The papers' shapes and schedules, and a small size of each form for a CPU."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Recipe:
    form: str  # "char" is DictaBERT-char's BERT; "bpe" is HalleluBERT's RoBERTa
    size: str
    vocab_size: int  # an upper limit
    tokenizer_bytes: int  # how much of the shuffled text the vocabulary is learned from
    max_length: int
    steps: int
    batch_size: int
    learning_rate: float
    warmup: float = 0.1  # a share of the steps
    seed: int = 42


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    heads: int
    dropout: float
    micro_batch_tokens: int  # on one device, unless the user says otherwise


SHAPES = {
    # A short run seldom sees a text twice, and dropout is slow on a CPU.
    "small": Shape(4, 128, 4, 0.0, 8192),
    "base": Shape(12, 768, 12, 0.1, 8192),
    "large": Shape(24, 1024, 16, 0.1, 4096),
}

# DictaBERT-char's paper gives no learning rate or warm-up, so those are HalleluBERT's.
_CHAR = Recipe("char", "base", 1024, 10**8, 2048, 31_600, 4096, 4e-4)
_BPE = Recipe("bpe", "base", 52_000, 20 * 10**9, 512, 100_000, 8192, 4e-4)
_SMALL: dict[str, Any] = {
    "size": "small",
    "max_length": 128,
    "steps": 4000,
    "batch_size": 16,
    "learning_rate": 1.5e-3,
}
RECIPES = {
    (recipe.form, recipe.size): recipe
    for recipe in (
        _CHAR,
        _BPE,
        replace(_CHAR, size="large", learning_rate=1.5e-4),
        replace(_BPE, size="large", learning_rate=1.5e-4),
        replace(_CHAR, **_SMALL, tokenizer_bytes=5 * 10**6),
        replace(_BPE, **_SMALL, tokenizer_bytes=10**8, vocab_size=8000),
    )
}


def choose_recipe(form: str, size: str, **changes: Any) -> Recipe:
    """A change of `None` leaves the recipe's value."""
    return replace(RECIPES[form, size], **{k: v for k, v in changes.items() if v is not None})
