"""The folder of a model of the bundled kind."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from hebspace_cli.lexicon.tables import Costs
from hebspace_cli.runtime.session import open_session
from hebspace_cli.spacing.bundled.weighted_record import RecordWeights
from hebspace_cli.text.batch import Floats

# Layout 1 has no gate, no seam features, and weights in place of the record's network.
LAYOUT = 2
FIRST_PASS, CHAR_BERT, GATE, RECORD = "first-pass.onnx", "char-bert.onnx", "gate.npy", "record.npy"


class Review(Struct, frozen=True):
    """Which gaps the char-BERT reads, in logits."""

    below: float = 3.5  # the threshold
    above: float = 3.0  # it
    sure_place: float = 4.0  # beyond this, either way, the first pass has placed the space
    # Once a word is glued for sure, its likeliest seam is worth cutting.
    place_weight: float = 5.0
    unlikely_place_weight: float = 5.0  # below 0, so that no low threshold cuts both rival seams


class GateBounds(Struct, frozen=True):
    hopeless: float = -3.5
    surely_glued: float = 8.5
    surely_here: float = 4.0


class Constants(Struct, frozen=True):
    """What was fitted with the model, as its manifest's settings. Defaults are layout 1's."""

    layout: int
    suffix_penalty: float  # the logits that each filter adds to the threshold
    name_penalty: float
    compound_penalty: float = 0.0
    name_in_context_penalty: float = 0.0
    lattice: Costs = Costs()
    review: Review = Review()
    gate: GateBounds = GateBounds()
    largest_shift: float = 0.0  # by the record's network
    record_weights: RecordWeights | None = RecordWeights()


class Network(NamedTuple):
    run: Callable[..., Any]
    names: tuple[str, ...]
    features: int  # it reads this many, from the first
    any_slots: bool  # whether a window may leave out its empty slots

    def __call__(self, *inputs: np.ndarray) -> Floats:
        rows = len(inputs[0])
        if rows == 1:
            # A lone row takes another matrix routine, whose last bits differ.
            inputs = tuple(np.repeat(row, 2, axis=0) for row in inputs)
        return self.run(None, dict(zip(self.names, inputs, strict=True)))[0][:rows]


def open_network(path: Path, device: str = "cpu") -> Network:
    session = open_session(path, device=device)
    inputs = session.get_inputs()
    features = next(each.shape for each in inputs if each.type == "tensor(float)")
    names = tuple(each.name for each in inputs)
    return Network(session.run, names, features[-1], isinstance(features[1], str))
