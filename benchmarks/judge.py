"""Print the figures of docs/judge.md.

    python benchmarks/judge.py [--judge MODEL] [--sets FOLDER] [--speed LABELLED.jsonl]

`--sets` scores the evaluation sets in FOLDER with the judge and without. `--speed` scores the first
close calls of a file in hebspace and in plain PyTorch. On the CPU everything runs on one thread and
is timed as CPU time.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hebspace_cli import Fixer
from hebspace_cli.fixer import resolve_model
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import distinct_splits, score
from hebspace_cli.spacing.hub.judge.masked_lm import (
    COUNT,
    OWN,
    STAGES,
    Evidence,
    MaskedLm,
    Readings,
)
from hebspace_cli.text.batch import Texts
from hebspace_cli.training.labelled import read_pairs

DENSE_THRESHOLD = 0.4
NATURAL = ("web-natural", "comments-natural", "mixed-natural")
TORCH_ROWS = {"cpu": 8, "cuda": 64}  # each holds logits for every place and the whole vocabulary


def counts(pairs: Sequence[Pair], rows: Sequence[list], distinct: bool) -> list[int]:
    """Right, wrong and missed splits between words. `distinct` counts each once in all."""
    offsets = [[edit.offset for edit in edits] for edits in rows]
    words = score(pairs, offsets).words
    return distinct_splits(pairs, offsets) if distinct else [words.right, words.wrong, words.missed]


def accuracy(fixer: Fixer, folder: Path, every: int, clock: Callable[[], float]) -> None:
    print(f"{fixer.load().scorer.weights}\n")
    print("| Set | Without: right / wrong / missed | F1 | With the judge | F1 | MB/s |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in (*NATURAL, "web-dense"):
        mixed = name == "mixed-natural"
        pairs = read_pairs(next(folder.glob(f"{name}.jsonl*")))[:: every if mixed else 1]
        texts, cells = [pair.input for pair in pairs], []
        judged = fixer if name in NATURAL else replace(fixer, threshold=DENSE_THRESHOLD)
        for system in (replace(judged, judge=None), judged):
            system.load()
            start = clock()
            rows = system.edits_many(texts)
            rate = len(Texts.of(texts).data) / 1e6 / (clock() - start)
            right, wrong, missed = counts(pairs, rows, distinct=mixed)
            f1 = 2 * right / (2 * right + wrong + missed)
            cells += [f"{right:,} / {wrong} / {missed}", f"{f1:.4f}"]
        title = name + f", 1 row in {every}" * (mixed and every > 1)
        print(f"| {title} | {' | '.join(cells)} | {rate:.3f} |", flush=True)


def first_calls(fixer: Fixer, data: Path, count: int) -> list[Readings]:
    calls: list[Readings] = []

    def note(asked: Sequence[Readings], stage: int) -> list[Evidence]:
        calls.extend(asked)
        return [np.zeros((len(readings), 3)) for readings in asked]

    pipeline = replace(fixer, threshold=DENSE_THRESHOLD).load()
    texts = Texts.of(pair.input for pair in read_pairs(data))
    replace(pipeline, scorer=replace(pipeline.scorer, read=note)).find(texts)
    return list(dict.fromkeys(calls))[:count]


def in_torch(name: str, judge: MaskedLm, device: str, batched: bool) -> Callable:
    """The same questions, each asked once, of the model as Transformers runs it."""
    import torch

    from hebspace_cli.training.export.masked_lm import load_masked_lm

    torch.set_num_threads(1)
    model, _, predicted = load_masked_lm(name)
    model.to(device, torch.float16 if batched and device == "cuda" else torch.float32)
    outputs, height = torch.tensor(predicted, device=device), TORCH_ROWS[device] if batched else 1

    @torch.inference_mode()
    def read(calls: Sequence[Readings], stage: int) -> list[Evidence]:
        found = [np.zeros((len(readings), 3)) for readings in calls]
        by_length = defaultdict(lambda: defaultdict(list))
        for evidence, readings in zip(found, calls, strict=True):
            for reading, cloze, token in judge.clozes(readings, stage):
                by_length[len(cloze.ids)][cloze].append((evidence[reading], judge.outputs[token]))
        for askers in by_length.values():
            clozes = list(askers)
            for batch in (clozes[at : at + height] for at in range(0, len(clozes), height)):
                logits = model(torch.tensor([cloze.ids for cloze in batch], device=device)).logits
                asked = logits[range(len(batch)), [cloze.place for cloze in batch]]
                guesses = asked[:, outputs].float().log_softmax(-1).cpu().numpy()
                for cloze, guess in zip(batch, guesses, strict=True):
                    for evidence, output in askers[cloze]:
                        evidence[stage] += guess[output]
                        evidence[COUNT] += stage == OWN
        return found

    return read


def speed(fixer: Fixer, data: Path, count: int, clock: Callable[[], float]) -> None:
    calls, name, device = first_calls(fixer, data, count), str(fixer.judge), fixer.device
    judge = MaskedLm(resolve_model(name, "judge"), device, 1)
    systems = {"hebspace": judge.read, "PyTorch, batched": in_torch(name, judge, device, True)}
    if device == "cuda":
        systems["PyTorch, a row a call, as in the pipeline"] = in_torch(name, judge, device, False)
    print("\n| System | Close calls a second | Times slower | Largest difference in score |")
    print("|---|--:|--:|--:|")
    ours = None
    for title, read in systems.items():
        read(calls if device == "cuda" else calls[:1], OWN)  # a card is slow on each new shape
        start = clock()
        found = sum(np.concatenate(read(calls, stage)) for stage in STAGES)
        seconds = clock() - start
        ours = ours or (seconds, found)
        times, error = seconds / ours[0], np.abs(found - ours[1]).max()
        print(f"| {title} | {len(calls) / seconds:.2f} | {times:.1f} | {error:.4f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judge", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--model", help="the model to judge, if not the bundled one")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--sets", type=Path)
    parser.add_argument("--every", type=int, default=4, help="of mixed-natural's rows, use 1 in N")
    parser.add_argument("--speed", type=Path)
    parser.add_argument("--calls", type=int, default=10, help="close calls for --speed")
    given = parser.parse_args()
    fixer = Fixer(model=given.model, judge=given.judge, device=given.device)
    clock = time.process_time if given.device == "cpu" else time.perf_counter
    if given.sets:
        accuracy(fixer, given.sets, given.every, clock)
    if given.speed:
        speed(fixer, given.speed, given.calls, clock)


if __name__ == "__main__":
    main()
