"""The cheap first pass, and the char-BERT that reviews its close calls."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hebspace_cli.lexicon.traits import TRAITS
from hebspace_cli.spacing.bundled.evidence import (
    LETTER_PAIR_IDS,
    LETTER_PAIRS,
    PIECES,
)
from hebspace_cli.spacing.bundled.features import FEATURE_COUNT
from hebspace_cli.spacing.bundled.perceptron import HIDDEN, Perceptron
from hebspace_cli.spacing.bundled.screen import GLUED, HERE
from hebspace_cli.spacing.bundled.windows import WIDTH
from hebspace_cli.text.symbols import SYMBOLS
from hebspace_cli.training.bundled.recipe import HEAD_WIDTH
from hebspace_cli.training.bundled.word_model import WordModel


def _embedding(count: int, width: int, spread: float = 0.1) -> nn.Embedding:
    embedding = nn.Embedding(count, width)
    nn.init.normal_(embedding.weight, std=spread)
    return embedding


class Standardise(nn.Module):
    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("scale", 1 / (sample.std(0, correction=0) + 0.05))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale


class Small(nn.Module):
    """What a kernel runs as a `Perceptron`."""

    def __init__(self, standardise: Standardise, outputs: int) -> None:
        super().__init__()
        self.standardise = standardise
        self.hidden = nn.Linear(len(standardise.mean), HIDDEN)
        self.output = nn.Linear(HIDDEN, outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.output(self.hidden(self.standardise(features)).relu())

    def perceptron(self) -> Perceptron:
        weight = self.hidden.weight * self.standardise.scale
        bias = self.hidden.bias - weight @ self.standardise.mean
        output = torch.cat([self.output.weight, self.output.bias[:, None]], 1)
        layers = torch.cat([weight.T, bias[None]]), output
        return Perceptron._make(layer.detach().contiguous().numpy() for layer in layers)


class FirstPass(nn.Module):
    """A small MLP on one gap's evidence and the letters at the edges of its pieces."""

    def __init__(self, standardise: Standardise) -> None:
        super().__init__()
        self.standardise = standardise
        self.letters = _embedding(LETTER_PAIRS, 8)
        self.layers = nn.Sequential(
            nn.Linear(FEATURE_COUNT + 8 * LETTER_PAIR_IDS, 192),
            nn.ReLU(),
            nn.Linear(192, 96),
            nn.ReLU(),
            nn.Linear(96, 2),
        )

    def forward(self, features: Tensor, ids: Tensor) -> Tensor:
        letters = self.letters(ids[:, :LETTER_PAIR_IDS]).flatten(1)
        return self.layers(torch.cat([self.standardise(features), letters], 1))  # [gaps, 2]


class Block(nn.Module):
    """A transformer encoder layer whose queries may be fewer than its keys."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, states: Tensor, keep: Tensor | None = None) -> Tensor:
        context = asking = self.before_attention(states)  # [windows, WIDTH, width]
        if keep is not None:
            states, asking = keep @ states, keep @ context  # [windows, SLOTS, width]
        query, key, value = (
            part.unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2)
            for part in (self.query(asking), self.key(context), self.value(context))
        )
        weights = (query @ key.transpose(2, 3) * HEAD_WIDTH**-0.5).softmax(-1)
        states = states + self.out((weights @ value).transpose(1, 2).flatten(2))
        return states + self.mlp(self.before_mlp(states))


class CharBert(nn.Module):
    """An encoder over a window of characters, with each gap's evidence added to its character."""

    def __init__(self, standardise: Standardise, words: WordModel, layers: int, width: int) -> None:
        super().__init__()
        self.standardise, self.words = standardise, words
        self.symbols = _embedding(SYMBOLS, width, 0.5)
        self.positions = nn.Parameter(torch.randn(WIDTH, width) * 0.2)
        self.letters = _embedding(LETTER_PAIRS, 8)
        self.evidence = nn.Sequential(
            nn.Linear(FEATURE_COUNT + 2 + 8 * LETTER_PAIR_IDS + words.description_width, 256),
            nn.ReLU(),
            nn.Linear(256, 128),
            nn.ReLU(),
        )
        self.to_character = nn.Linear(128, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width + 128, 2)
        nn.init.zeros_(self.head.weight)  # it starts by agreeing with the first pass

    def forward(
        self, symbols: Tensor, columns: Tensor, features: Tensor, ids: Tensor, first_pass: Tensor
    ) -> Tensor:
        parts = [
            self.standardise(features),
            first_pass / 4,
            self.letters(ids[..., :LETTER_PAIR_IDS]).flatten(2),
            self.words.describe(ids[..., LETTER_PAIR_IDS:].unflatten(2, (PIECES, TRAITS))),
        ]
        evidence = self.evidence(torch.cat(parts, 2))  # [windows, SLOTS, 128]
        at_gaps = columns[..., None] == torch.arange(WIDTH, device=columns.device)
        at_gaps = at_gaps.to(evidence.dtype)  # [windows, SLOTS, WIDTH]
        states = self.symbols(symbols) + self.positions  # [windows, WIDTH, width]
        states = states + at_gaps.transpose(1, 2) @ self.to_character(evidence)
        for block in self.blocks[:-1]:
            states = block(states)
        # Only the gaps are scored, so the last layer skips the other characters.
        at_each_gap = self.norm(self.blocks[-1](states, at_gaps))
        return first_pass + self.head(torch.cat([at_each_gap, evidence], 2))  # [windows, SLOTS, 2]


def gap_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Every gap teaches GLUED; only those of glued words teach HERE."""
    losses = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return (losses[..., GLUED] + losses[..., HERE] * labels[..., GLUED]).mean()
