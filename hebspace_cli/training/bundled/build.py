"""From clean text to a model folder."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from tqdm import tqdm

from hebspace_cli import __version__
from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.runtime.folder import ModelFolder, open_folder, write_manifest
from hebspace_cli.spacing import lexicon
from hebspace_cli.spacing.lexicon_scorer import CHAR_BERT, FIRST_PASS, LAYOUT
from hebspace_cli.training.bundled.corpus import read_parts
from hebspace_cli.training.bundled.counting import count
from hebspace_cli.training.bundled.examples import Examples, Fold, one_round, prepare_fold
from hebspace_cli.training.bundled.fitting import fit_char_bert, fit_first_pass
from hebspace_cli.training.bundled.recipe import Recipe, Settings
from hebspace_cli.training.bundled.tables import build_lexicon
from hebspace_cli.training.export import export_onnx
from hebspace_cli.training.export_hub import calibrate, staged

UNCALIBRATED_THRESHOLD = 0.98
FEWEST_WORDS = 1000


def build_model(
    paths: Sequence[Path], output: Path, recipe: Recipe, seed: int, calibration: Sequence[Pair]
) -> ModelFolder:
    """Make the new folder `output`, which appears whole or not at all."""
    settings = recipe.settings
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    with staged(output) as folder:
        folds = _write_lexicon(paths, recipe, folder, rng)
        examples = _rounds(folds, settings, settings.first_pass_rounds, rng)
        first_pass, sample = fit_first_pass(examples, settings)
        export_onnx(first_pass, sample, folder / FIRST_PASS)
        examples = _rounds(folds, settings, settings.bert_rounds, rng)
        export_onnx(*fit_char_bert(examples, first_pass, settings), folder / CHAR_BERT)
        record = {"hebspace": __version__, "seed": seed, "files": [path.name for path in paths]}
        (folder / "training.json").write_text(json.dumps(record | asdict(recipe), indent=2) + "\n")
        sealed = write_manifest(
            folder,
            name=settings.name,
            kind="lexicon",
            threshold=UNCALIBRATED_THRESHOLD,
            settings={
                "layout": LAYOUT,
                "suffix_penalty": settings.suffix_penalty,
                "name_penalty": settings.name_penalty,
            },
            files=[*lexicon.FILES, FIRST_PASS, CHAR_BERT],
        )
        if calibration:
            calibrate(sealed, calibration)
    return open_folder(output)


def _write_lexicon(
    paths: Sequence[Path], recipe: Recipe, folder: Path, rng: Generator
) -> list[Fold]:
    """Save the lexicon of all the text, and return the folds with theirs."""
    settings = recipe.settings
    parts = list(tqdm(read_parts(paths, recipe), desc="reading", unit=" parts"))
    counts = count(parts, _web_frequencies() if settings.wordfreq else {})
    filled = {part.fold for part in parts if part.fold >= 0 and part.codes.any()}
    if counts.words.without(None).sum() < FEWEST_WORDS or len(filled) < 2:
        raise HebspaceError(
            f"{paths[0]}: too little Hebrew to train on; give at least {FEWEST_WORDS:,} words "
            "in several different lines, in more than one fold"
        )
    lexicon.save_lexicon(build_lexicon(counts, settings), folder)
    numbers = tqdm(sorted(filled), desc="lexicons", unit="fold")
    return [prepare_fold(number, parts, counts, settings, rng) for number in numbers]


def _web_frequencies() -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict("he", "large")


def _rounds(
    folds: Sequence[Fold], settings: Settings, rounds: int, rng: Generator
) -> Iterator[Examples]:
    for _ in tqdm(range(rounds), desc="examples", unit="round"):
        yield from one_round(folds, settings, rng)
