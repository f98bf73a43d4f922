"""How many of a trained hub model's insertions ONNX and torch agree on, at the paper's threshold.

Usage: python benchmarks/hub_agreement.py TRANSFORMERS_MODEL LABELLED_JSONL [DEVICE]

On the CPU, ONNX Runtime keeps the float16 graph's rounded weights but computes in float32, so
torch in float16 is listed too: it rounds every activation, as a GPU does.
"""

import sys
from unittest.mock import patch

import torch

from hebspace_cli import Fixer
from hebspace_cli.evaluation.bench import torch_baselines
from hebspace_cli.fixer import resolve_model
from hebspace_cli.runtime import classifier
from hebspace_cli.runtime.hub import PAPER_THRESHOLD
from hebspace_cli.runtime.network import FULL, HALF, Network
from hebspace_cli.training.labelled import read_pairs


def main(model: str, data: str, device: str = "cpu") -> None:
    # Torch cuts a line that is too long for the model, where hebspace uses windows.
    longest = resolve_model(model).settings["positions"] - 8
    texts = [pair.input for pair in read_pairs(data) if len(pair.input) <= longest]

    def with_torch(dtype: torch.dtype) -> list:
        scorer = torch_baselines.batched_scorer(model, device, dtype)
        return torch_baselines.find_edits(scorer, texts, PAPER_THRESHOLD)

    def with_onnx(graph: str) -> list:
        with patch.object(classifier, "open_network", lambda *given: Network(*given, graph)):
            return Fixer(model=model, raw=True, device=device).edits_many(texts)

    def places(edits: list) -> set[tuple[int, int]]:
        return {(row, edit.offset) for row, each in enumerate(edits) for edit in each}

    expected = places(with_torch(torch.float32))
    print(f"torch float32: {len(expected)} insertions in {len(texts)} rows")
    for name, run, setting in (
        ("ONNX float32", with_onnx, FULL),
        ("ONNX float16", with_onnx, HALF),
        ("torch float16", with_torch, torch.float16),
    ):
        found = places(run(setting))
        agreed = len(found & expected) / len(found | expected)
        print(f"{name}: {len(found ^ expected)} differ, {agreed:.3%} agree")


if __name__ == "__main__":
    main(*sys.argv[1:])
