"""A small model that 0.1.0 trained, with the features and scores that 0.1.0 gave it."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from hebspace_cli import Fixer
from hebspace_cli.lexicon.probes import look_up
from hebspace_cli.spacing.bundled.features import FEATURES, GATE_FEATURES, NAMES
from hebspace_cli.spacing.bundled.screen import Gate, screen
from hebspace_cli.text.batch import Texts
from hebspace_cli.text.parsed import parse
from hebspace_cli.text.symbols import MARGIN

RELEASED = Path(__file__).parent / "released-0.1.0"
REFERENCE = json.loads((RELEASED / "features.json").read_bytes())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(RELEASED / "model.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "small"


def gaps_of(lexicon, text):
    parsed = parse(Texts.of([text]))
    look_up(lexicon, parsed.words)
    (gaps,) = screen(lexicon, Gate(), parsed.symbols.codes, parsed.words)
    return gaps


def named(lexicon, case):
    """The features of the gap at the mark."""
    gaps = gaps_of(lexicon, case.replace("¦", ""))
    (row,) = np.flatnonzero(gaps.places == MARGIN + case.index("¦"))
    return gaps.features[row].view(FEATURES)[0]


def test_it_scores_as_it_did(model, hebspace):
    rows = json.loads((RELEASED / "scores.json").read_bytes())
    found = Fixer(model, threshold=0.05).edits_many(row["text"] for row in rows)
    for row, edits in zip(rows, found, strict=True):
        assert {str(e.offset): e.score for e in edits} == pytest.approx(row["scores"], abs=1e-4)
    fixed = hebspace("fix", "--model", model, "--threshold", 0.05, stdin=rows[0]["text"].encode())
    assert len(fixed.stdout.decode()) == len(rows[0]["text"]) + len(rows[0]["scores"])


def test_every_feature_keeps_its_place_and_value(model):
    gaps = gaps_of(Fixer(model).load().lexicon, REFERENCE["text"])
    assert (gaps.places - MARGIN).tolist() == REFERENCE["places"]
    assert gaps.ids[REFERENCE["described"]].tolist() == REFERENCE["ids"]
    assert NAMES[: len(REFERENCE["features"])] == list(REFERENCE["features"])
    for column, (name, values) in enumerate(REFERENCE["features"].items()):
        found = gaps.features[REFERENCE["described"], column]
        assert found == pytest.approx(values, abs=1e-3), name


def test_the_screen_writes_every_feature(model, monkeypatch):
    lexicon, empty = Fixer(model).load().lexicon, np.empty

    def poisoned(shape, dtype):
        return np.full(shape, np.nan, dtype) if dtype is np.float32 else empty(shape, dtype)

    monkeypatch.setattr(np, "empty", poisoned)
    assert np.isfinite(gaps_of(lexicon, REFERENCE["text"]).features).all()


def test_the_lists_and_seams_of_the_bundled_lexicon_reach_their_features():
    lexicon = Fixer().load().lexicon
    row = named(lexicon, "פגשנו את אברהם¦רבינוביץ אתמול")
    assert row["left"]["given_name"] == row["right"]["family_name"] == 1
    assert row["across"]["known"] == row["across"]["given_name"] == row["right"]["place_name"] == 0
    assert named(lexicon, "נסענו אל נתניה¦בבוקר")["left"]["place_name"] == 1
    seam, inside = (named(lexicon, case)["seam"] for case in ("תודה רבה¦אני הולך", "עם¦זאת"))
    assert seam["left_ends_sentence"] > inside["left_ends_sentence"]
    assert seam["right_starts_line"] > inside["right_starts_line"]


def test_the_gate_reads_no_feature_that_is_written_after_it():
    read = {NAMES[index] for index in GATE_FEATURES}
    assert len(read) == 85
    assert {"readings.margin", "left.cost", "neighbourhood.words"} <= read
    assert not read & {"left.stem_cost", "across.inflections", "at_gap.seen", "seam.left_ends_line"}
