"""What the suffix and NER filters do for a plain char-BERT. Prints the table of docs/hub-models.md.

    python benchmarks/hub_filters.py FOLDER SETS TEXT...

It trains a small model on TEXT into FOLDER, unless that is done, and scores it on the evaluation
sets in SETS.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from hebspace_cli import Fixer
from hebspace_cli.gold.score import score
from hebspace_cli.runtime.hub import PAPER_THRESHOLD, UNCALIBRATED_THRESHOLD
from hebspace_cli.spacing.scorers import for_one_batch
from hebspace_cli.text.batch import Texts
from hebspace_cli.training.labelled import read_pairs

PRETRAIN = "--size small --steps 20"
FINE_TUNE = "--examples 12000 --learning-rate 1e-3 --keep-negatives 0.3"
FILTERS = {
    "None": (False, False),
    "Suffix": (True, False),
    "NER": (False, True),
    "Both": (True, True),
}


def train(folder: Path, texts: tuple[str, ...]) -> Path:
    base, model = folder / "char-small", folder / "spaces-small"
    if not (model / "metrics.json").is_file():
        command = [sys.executable, "-m", "hebspace_cli"]
        subprocess.run([*command, "pretrain", *texts, "-o", base, *PRETRAIN.split()], check=True)
        options = ["-o", model, "--base", base, *FINE_TUNE.split()]
        subprocess.run([*command, "train", *texts, *options], check=True)
    return model


def main(folder: str, sets: str, *texts: str) -> None:
    model = train(Path(folder), texts)
    web, comments, rare = (
        read_pairs(Path(sets, f"{name}.jsonl"))
        for name in ("web-natural", "comments-natural", "rare-words")
    )
    natural = web + comments
    batch = Texts.of(pair.input for pair in natural + rare)
    pipelines = {
        title: Fixer(model=model, suffix_filter=suffix, ner_filter=ner, device="cpu").load()
        for title, (suffix, ner) in FILTERS.items()
    }
    screened = pipelines["None"].scorer
    print("| The model reads | Threshold | Filters | Right | Wrong | Missed | Rare words split |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for reads, scorer, threshold in (
        ("Every line", replace(screened, screen=None), PAPER_THRESHOLD),
        ("Suspect words", screened, UNCALIBRATED_THRESHOLD),
    ):
        remembering = for_one_batch(scorer)
        for title, pipeline in pipelines.items():
            rows = replace(pipeline, scorer=remembering, threshold=threshold).find(batch)
            made = [[edit.offset for edit in row if edit.applied] for row in rows.by_text(batch)]
            words = score(natural, made[: len(natural)]).words
            split = score(rare, made[len(natural) :]).rare_words_split
            cells = (reads, threshold, title, words.right, words.wrong, words.missed, split)
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
