"""From clean text to a model folder."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch
from numpy.random import Generator
from tqdm import tqdm

from hebspace_cli import __version__
from hebspace_cli.errors import HebspaceError
from hebspace_cli.gold.calibrate import calibrate
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.lexicon import tables
from hebspace_cli.runtime.folder import ModelFolder, open_folder, write_manifest
from hebspace_cli.spacing.bundled import model
from hebspace_cli.spacing.bundled.model import Constants, Review
from hebspace_cli.spacing.bundled.perceptron import save_perceptron
from hebspace_cli.spacing.bundled.screen import Gate
from hebspace_cli.spacing.bundled.windows import Windows
from hebspace_cli.text.words import find_words
from hebspace_cli.training.bundled import fitting
from hebspace_cli.training.bundled.corpus import Corpus, Part
from hebspace_cli.training.bundled.examples.gaps import Fold, one_round, prepare_fold
from hebspace_cli.training.bundled.examples.records import record_examples
from hebspace_cli.training.bundled.lexicon.cleaning import find_glue
from hebspace_cli.training.bundled.lexicon.counting import count
from hebspace_cli.training.bundled.lexicon.tables import build_lexicon
from hebspace_cli.training.bundled.recipe import Recipe, Settings
from hebspace_cli.training.bundled.word_model import pretrain_words
from hebspace_cli.training.export.hub import staged
from hebspace_cli.training.export.tracing import export_onnx

UNCALIBRATED_THRESHOLD = 0.7
FEWEST_WORDS, USEFUL_WORDS = 1000, 5_000_000
GATE_SYMBOLS = 25e6  # of text are plenty for so small a network
BERT_MENUS = 0.4  # of a round's: the char-BERT's gain is agreement, which only prose has
TRAINING_GATE = (-6.0, 10.0, 6.0)  # lets more through than `fix` does, so the edges are learned
STAGES = ("lexicons", "gate", "first pass", "record", "word vectors", "char-BERT")
log = logging.getLogger(__name__)


def build_model(
    corpus: Corpus,
    output: Path,
    recipe: Recipe,
    seed: int,
    calibration: Sequence[Pair],
) -> ModelFolder:
    """Make the new folder `output`, which appears whole or not at all."""
    settings, seeded = recipe.settings, partial(seed_stage, seed)
    with staged(output) as folder:
        parts = corpus.parts
        lexicon, folds = build_lexicons(parts, corpus.sources[0], settings, seeded("lexicons"))
        tables.save_lexicon(lexicon, folder)
        draw = partial(one_round, folds, settings)

        share = min(1.0, GATE_SYMBOLS / (1 + sum(len(p.codes) * p.passes for p in parts)))
        gate = Gate(fitting.fit_gate(draw(seeded("gate"), Gate(), share)), *TRAINING_GATE)
        save_perceptron(gate.network, folder / model.GATE)

        first, sample = fitting.fit_first_pass(partial(draw, seeded("first pass"), gate), settings)
        export_onnx(first, sample, folder / model.FIRST_PASS)

        score = partial(fitting.score_gaps, first)
        record = fitting.fit_record(record_examples(folds, settings, seeded("record"), gate, score))
        save_perceptron(record, folder / model.RECORD)

        seeded("word vectors")
        words = pretrain_words(parts, lexicon, settings)
        bert = fitting.fit_char_bert(
            partial(draw, seeded("char-BERT"), gate, menus=BERT_MENUS), first, words, settings
        )
        export_onnx(*bert, folder / model.CHAR_BERT, ragged=Windows._fields[1:])

        sealed = seal(folder, corpus.sources, recipe, seed)
        if calibration:
            calibrate(sealed, calibration)
    return open_folder(output)


def seed_stage(seed: int, stage: str) -> Generator:
    """Each stage has its own stream, so that a change to one leaves the others alone."""
    rng = np.random.default_rng([seed, STAGES.index(stage)])
    torch.manual_seed(int(rng.integers(1 << 32)))
    return rng


def build_lexicons(
    parts: Sequence[Part], source: str, settings: Settings, rng: Generator
) -> tuple[tables.Lexicon, list[Fold]]:
    """The lexicon of all the text, and the folds with theirs."""
    counts = count(parts, _web_frequencies() if settings.wordfreq else {})
    filled = {part.fold for part in parts if not part.is_list and part.codes.any()}
    words = sum(len(find_words(part.codes).keys) for part in parts if not part.is_list)
    if words < FEWEST_WORDS or len(filled) < 2:
        raise HebspaceError(
            f"{source}: too little Hebrew to train on; give at least {FEWEST_WORDS:,} words "
            "in several different lines, in more than one fold"
        )
    if words < USEFUL_WORDS:
        log.warning(
            "%s: %s Hebrew words are too few for a useful model, which needs about %s. "
            "Expect it to do worse than the bundled one; for a few words of your own, use --keep.",
            source,
            f"{words:,}",
            f"{USEFUL_WORDS:,}",
        )
    glue = find_glue(build_lexicon(counts, settings), counts)
    numbers = tqdm(sorted(filled), desc="lexicons", unit="fold")
    folds = [prepare_fold(number, parts, counts, glue, settings, rng) for number in numbers]
    return build_lexicon(counts, settings, hidden=glue.certain), folds


def seal(folder: Path, sources: Sequence[str], recipe: Recipe, seed: int) -> ModelFolder:
    record = {"hebspace": __version__, "seed": seed, "files": [Path(s).name for s in sources]}
    (folder / "training.json").write_text(json.dumps(record | asdict(recipe), indent=2) + "\n")
    settings = recipe.settings
    # The screen is narrower than in training: what it now leaves out is almost never split.
    constants = Constants(
        layout=model.LAYOUT,
        suffix_penalty=settings.suffix_penalty,
        name_penalty=settings.name_penalty,
        compound_penalty=settings.compound_penalty,
        name_in_context_penalty=settings.name_in_context_penalty,
        lattice=tables.Costs(contest=4.0, contest_if_known=2.0, least_margin=-4.0),
        review=Review(
            below=2.5, above=2.0, sure_place=3.0, place_weight=2.0, unlikely_place_weight=20.0
        ),
        largest_shift=4.0,
        record_weights=None,
    )
    return write_manifest(
        folder,
        name=settings.name,
        kind="lexicon",
        threshold=UNCALIBRATED_THRESHOLD,
        settings=msgspec.to_builtins(constants),
        files=[*tables.FILES, model.GATE, model.FIRST_PASS, model.RECORD, model.CHAR_BERT],
    )


def _web_frequencies() -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict("he", "large")
