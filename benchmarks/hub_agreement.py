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
from hebspace_cli.runtime.network import FULL, HALF, TOLERANCE, Network
from hebspace_cli.training.labelled import read_pairs

LOWEST = 0.001  # of the scores that are compared


def main(model: str, data: str, device: str = "cpu") -> None:
    # Torch cuts a line that is too long for the model, where hebspace uses windows.
    longest = resolve_model(model).settings["positions"] - 8
    texts = [pair.input for pair in read_pairs(data) if len(pair.input) <= longest]

    def with_torch(dtype: torch.dtype) -> list:
        scorer = torch_baselines.batched_scorer(model, device, dtype)
        return torch_baselines.find_edits(scorer, texts, LOWEST)

    def with_onnx(graph: str) -> list:
        with patch.object(classifier, "open_network", lambda *given: Network(*given, graph)):
            return Fixer(model=model, raw=True, threshold=LOWEST, device=device).edits_many(texts)

    def scores(edits: list) -> dict[tuple[int, int], float]:
        return {(row, edit.offset): edit.score for row, each in enumerate(edits) for edit in each}

    def insertions(found: dict) -> set[tuple[int, int]]:
        return {place for place, score in found.items() if score >= PAPER_THRESHOLD}

    expected = scores(with_torch(torch.float32))
    print(f"torch float32: {len(insertions(expected))} insertions in {len(texts)} rows")
    for name, run, setting in (
        ("ONNX float32", with_onnx, FULL),
        ("ONNX float16", with_onnx, HALF),
        ("torch float16", with_torch, torch.float16),
    ):
        found = scores(run(setting))
        error = max(
            abs(found.get(at, LOWEST) - expected.get(at, LOWEST)) for at in found | expected
        )
        differing = len(insertions(found) ^ insertions(expected))
        print(f"{name}: {differing} insertions differ; scores differ by at most {error:.5f}")
        if error > TOLERANCE.get(setting, 1):
            sys.exit(f"{name} is further from torch than {TOLERANCE[setting]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
