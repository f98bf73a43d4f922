"""A new BERT or RoBERTa with a masked-language-model head."""

import math
from typing import Any

import torch
import transformers

from hebspace_cli.training.pretraining.recipes import SHAPES, Recipe

NEIGHBOURS = (-1, 1, -2, 2)  # where each of the small size's heads looks at first
WAVE_HEIGHT = 0.04  # gives positions about the weight of the tokens' random embeddings
SHARPNESS = 1.3


def new_model(recipe: Recipe, vocabulary: int, padding: int) -> Any:
    shape = SHAPES[recipe.size]
    settings = {
        "vocab_size": vocabulary,
        "pad_token_id": padding,
        "num_hidden_layers": shape.layers,
        "hidden_size": shape.width,
        "intermediate_size": 4 * shape.width,
        "num_attention_heads": shape.heads,
        "hidden_dropout_prob": shape.dropout,
        "attention_probs_dropout_prob": shape.dropout,
    }
    if recipe.form == "char":
        config = transformers.BertConfig(max_position_embeddings=recipe.max_length, **settings)
    else:
        config = transformers.RobertaConfig(
            max_position_embeddings=recipe.max_length + padding + 1,
            type_vocab_size=1,
            layer_norm_eps=1e-5,
            **settings,
        )
    model = transformers.AutoModelForMaskedLM.from_config(config)
    if recipe.size == "small":
        with torch.no_grad():
            _look_at_neighbours(model.base_model, shape.width // shape.heads)
    return model


def _look_at_neighbours(encoder: Any, head_width: int) -> None:
    """Start each attention head on a neighbouring token.

    From random weights, the loss stays at the level of token frequencies until attention has
    discovered order, which takes much of a run on a CPU. With positions written as waves, a step
    to the side is a rotation, so a query that rotates its own position matches a neighbour's key.
    """
    positions = encoder.embeddings.position_embeddings.weight  # (length, width)
    slowest = math.pi / len(positions)
    speeds = torch.logspace(math.log10(2.5), math.log10(slowest), head_width // 2)  # radians a step
    angles = torch.outer(torch.arange(len(positions)), speeds)
    positions.zero_()
    positions[:, :head_width] = WAVE_HEIGHT * torch.cat([angles.cos(), angles.sin()], 1)
    encoder.embeddings.token_type_embeddings.weight.zero_()

    rotations = []
    for step in NEIGHBOURS:
        cos, sin = (step * speeds).cos().diag(), (step * speeds).sin().diag()
        rotations += [torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)]
    for layer in encoder.encoder.layer:
        attention = layer.attention.self
        attention.query.weight[:, :head_width] = SHARPNESS * torch.cat(rotations)
        copies = torch.eye(head_width).repeat(len(NEIGHBOURS), 1)
        attention.key.weight[:, :head_width] = SHARPNESS * copies
