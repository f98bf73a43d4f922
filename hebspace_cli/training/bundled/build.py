"""From clean text to a model folder."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from tqdm import tqdm

from hebspace_cli import __version__
from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.lexicon import tables as lexicon
from hebspace_cli.runtime.folder import ModelFolder, open_folder, write_manifest
from hebspace_cli.spacing.bundled.scorer import CHAR_BERT, FIRST_PASS, LAYOUT
from hebspace_cli.training.bundled.corpus import Part, read_parts
from hebspace_cli.training.bundled.counting import count
from hebspace_cli.training.bundled.examples import Fold, one_round, prepare_fold
from hebspace_cli.training.bundled.fitting import fit_char_bert, fit_first_pass
from hebspace_cli.training.bundled.recipe import Recipe, Settings
from hebspace_cli.training.bundled.tables import build_lexicon
from hebspace_cli.training.bundled.word_model import pretrain_words
from hebspace_cli.training.export.hub import calibrate, staged
from hebspace_cli.training.export.tracing import export_onnx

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
        parts = list(tqdm(read_parts(paths, recipe), desc="reading", unit=" parts"))
        whole, folds = _build_lexicons(parts, paths, settings, rng)
        lexicon.save_lexicon(whole, folder)
        draw = partial(one_round, folds, settings, rng)
        first_pass, sample = fit_first_pass(draw, settings)
        export_onnx(first_pass, sample, folder / FIRST_PASS)
        words = pretrain_words(parts, whole, settings)
        export_onnx(*fit_char_bert(draw, first_pass, words, settings), folder / CHAR_BERT)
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


def _build_lexicons(
    parts: Sequence[Part], paths: Sequence[Path], settings: Settings, rng: Generator
) -> tuple[lexicon.Lexicon, list[Fold]]:
    """The lexicon of all the text, and the folds with theirs."""
    counts = count(parts, _web_frequencies() if settings.wordfreq else {})
    filled = {part.fold for part in parts if part.fold >= 0 and part.codes.any()}
    if counts.words.without(None).sum() < FEWEST_WORDS or len(filled) < 2:
        raise HebspaceError(
            f"{paths[0]}: too little Hebrew to train on; give at least {FEWEST_WORDS:,} words "
            "in several different lines, in more than one fold"
        )
    numbers = tqdm(sorted(filled), desc="lexicons", unit="fold")
    folds = [prepare_fold(number, parts, counts, settings, rng) for number in numbers]
    return build_lexicon(counts, settings), folds


def _web_frequencies() -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict("he", "large")
