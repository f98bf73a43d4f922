"""A hub model as people run it without hebspace: the Transformers pipeline, and batched torch."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
import transformers

from hebspace_cli.edits import Edit
from hebspace_cli.text.patterns import GAP, SURROGATE
from hebspace_cli.training.export.hub import load_classifier

LINE = re.compile("[^\r\n]+")
BATCH_TOKENS = {"cpu": 2048, "cuda": 16384}

# For each line, the offset and the probability of each token at or over the threshold.
LineScorer = Callable[[list[str], float], Iterable[Iterable[tuple[int, float]]]]


def pipeline_scorer(source: str, device: str) -> LineScorer:
    """One call a line, in float32, as the pipeline comes."""
    model, encoder = load_classifier(source)
    pipeline = transformers.pipeline(
        "token-classification",
        model=model,
        tokenizer=encoder.tokenizer,
        device=device,
        ignore_labels=[],
        trust_remote_code=False,
    )
    space = model.config.id2label[1]

    def score(lines: list[str], threshold: float) -> Iterator[list[tuple[int, float]]]:
        for line in lines:
            tokens = (
                (token["start"], token["score"] if token["entity"] == space else 1 - token["score"])
                for token in pipeline(line)
            )
            yield [(start, chance) for start, chance in tokens if chance >= threshold]

    return score


def batched_scorer(source: str, device: str, dtype: Any = None) -> LineScorer:
    """Length-sorted batches, by default in float16 on a GPU."""
    model, encoder = load_classifier(source)
    kind = torch.device(device).type
    model.to(device, dtype or (torch.float16 if kind == "cuda" else torch.float32))

    @torch.inference_mode()
    def score(lines: list[str], threshold: float) -> list[list[tuple[int, float]]]:
        found: list[list[tuple[int, float]]] = [[] for _ in lines]
        waiting = sorted(range(len(lines)), key=lambda index: len(lines[index]))
        while waiting:
            size = max(1, BATCH_TOKENS[kind] // len(lines[waiting[-1]]))
            batch, waiting = waiting[-size:], waiting[:-size]
            encoded = encoder.tokenizer([lines[at] for at in batch], padding=True, truncation=True)
            inputs = {
                name: torch.tensor(encoded[name], device=device)
                for name in ("input_ids", "attention_mask")
            }
            chances = model(**inputs).logits.float().softmax(-1)[..., 1].cpu().numpy()
            for row, token in zip(*(chances >= threshold).nonzero(), strict=True):
                if span := encoded.token_to_chars(int(row), int(token)):
                    found[batch[row]].append((span.start, chances[row, token]))
        return found

    return score


def find_edits(scorer: LineScorer, texts: Sequence[str], threshold: float) -> list[list[Edit]]:
    """Every line through the model, and spaces only between Hebrew words."""
    lines = [(row, line) for row, text in enumerate(texts) for line in LINE.finditer(text)]
    scored = scorer([SURROGATE.sub("\ufffd", line[0]) for _, line in lines], threshold)
    found: list[list[Edit]] = [[] for _ in texts]
    for (row, line), tokens in zip(lines, scored, strict=True):
        found[row] += (
            Edit(line.start() + start, float(chance), "model")
            for start, chance in tokens
            if GAP.match(line[0], start)
        )
    return found
