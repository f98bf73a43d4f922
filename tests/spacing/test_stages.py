"""For each stage of the bundled model, something that only that stage decides."""

import json
import shutil
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from hebspace_cli import Fixer
from hebspace_cli.gold.corrupt import REMOVABLE_SPACE, corrupt_all, usable_sentences
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import score
from hebspace_cli.lexicon.probes import look_up
from hebspace_cli.runtime.folder import bundled_path
from hebspace_cli.spacing.bundled.screen import Gate
from hebspace_cli.spacing.splits import logit
from hebspace_cli.text.batch import Texts
from hebspace_cli.text.parsed import parse

FIXER, EAGER = Fixer(), Fixer(threshold=0.01)
SAMPLE = (files("hebspace_cli.evaluation") / "sample.txt").read_text(encoding="utf-8")
SENTENCES = list(usable_sentences(SAMPLE.splitlines()))
GLUED = [pair for seed in range(12) for pair in corrupt_all(SENTENCES, seed=seed)]
STRUCTURE = (Path(__file__).parent / "cases" / "structure.jsonl").read_bytes().splitlines()


def without(**stages):
    pipeline = FIXER.load()
    return replace(pipeline, scorer=replace(pipeline.scorer, **stages))


def offsets(pipeline, pairs):
    texts = Texts.of(pair.input for pair in pairs)
    return [[e.offset for e in row if e.applied] for row in pipeline.find(texts).by_text(texts)]


def f1(pipeline, pairs):
    return score(pairs, offsets(pipeline, pairs)).words.measures()["f1"]


def logit_at(case):
    """Of the split at the mark."""
    edits = EAGER.edits(case.replace("¦", ""), refused=True)
    return float(logit(next(e.score for e in edits if e.offset == case.index("¦"))))


def test_accuracy_stays_at_what_was_measured():
    assert f1(FIXER.load(), GLUED) > 0.993  # 0.9940
    solid = [Pair(REMOVABLE_SPACE.sub("", text), text) for text in SENTENCES]
    assert f1(FIXER.load(), solid) > 0.992  # 0.9931
    assert FIXER.fix_many(SENTENCES) == SENTENCES


def test_the_char_bert_mends_what_the_first_pass_gets_wrong():
    pairs = [Pair("האגודה מפעילהקו חם בכל שעות היממה.", "האגודה מפעילה קו חם בכל שעות היממה.")]
    assert (
        offsets(FIXER.load(), pairs) == [pairs[0].gaps] != offsets(without(char_bert=None), pairs)
    )


def test_the_gate_spares_the_first_pass_and_changes_almost_nothing():
    parsed, scorer = parse(Texts.of(pair.input for pair in GLUED)), FIXER.load().scorer
    look_up(scorer.lexicon, parsed.words)
    gated, every = (
        sum(len(gaps.ids) for gaps in each.run_first_pass(parsed))
        for each in (scorer, replace(scorer, gate=Gate()))
    )
    assert gated < 0.6 * every
    assert f1(without(gate=Gate()), GLUED) == pytest.approx(f1(FIXER.load(), GLUED), abs=1e-3)


def test_glue_nearby_raises_a_score_and_a_clean_record_lowers_it():
    case = "ואז דיברנו על רוטב¦סויה וגם על אורז"
    alone, clean = logit_at(case), logit_at(" ".join([*SENTENCES[:8], case]))
    glued = logit_at(f"הממשלההחליטה לדחות אתהדיון לשבועהבא, {case}")
    assert clean + 1 < alone < glued - 1


def test_a_word_whose_parts_stand_apart_nearby_is_likelier_glue():
    opening, case = " ".join(SENTENCES[:4]), "ואז דיברנו על רוטב¦סויה וגם על אורז"
    plain, echoed = (
        logit_at(f"{opening} קנינו {thing} בשוק. {case}") for thing in ("שמן זית", "רוטב סויה")
    )
    assert plain < echoed - 0.5


def test_yiddish_nearby_lowers_a_score():
    """The same six words stand next to the gap, so only the record stage sees the difference."""
    case = "כך סיפר לנו אתמול הזקן על ספר¦תורה שנכתב בעיר"
    yiddish = logit_at(f"איך האב געזען און ער איז געווען מיט דער {case}")
    assert yiddish < logit_at(f"אני כבר ראיתי אותו והוא היה שם עם כולם {case}") - 1


@pytest.mark.parametrize(
    ("text", "source", "switch"),
    [
        ("דיברנו אתמול על אנטיממשלתית ועל דברים אחרים", "suffix-filter", "suffix_filter"),
        ("דיברתי עם אלכסנדר כותבשיר אתמול", "ner-filter", "ner_filter"),
    ],
    ids=["combining form", "name in context"],
)
def test_a_filter_refuses_what_the_model_only_just_accepts(text, source, switch):
    unfiltered = replace(EAGER, **{switch: False})
    best = max(unfiltered.edits(text), key=lambda edit: edit.score)
    threshold = float(1 / (1 + np.exp(1 - logit(best.score))))  # a logit below it
    assert replace(unfiltered, threshold=threshold).fix(text) != text
    found = Fixer(threshold=threshold).edits(text, refused=True)
    assert [edit.source for edit in found if edit.offset == best.offset] == [source]


@pytest.mark.parametrize("kind", ["after-acronym", "common-glue", "closed-compound"])
def test_the_structure_cases_that_the_model_decides(kind):
    cases = [case for case in map(json.loads, STRUCTURE) if case["kind"] == kind]
    assert cases
    assert FIXER.fix_many(case["input"] for case in cases) == [case["output"] for case in cases]


@pytest.mark.parametrize(
    ("section", "change"),
    [
        ("lattice", {"least_margin": 12}),
        ("review", {"below": 0, "above": 0, "sure_place": 0.5}),
        ("gate", {"hopeless": 6}),
    ],
)
def test_the_constants_come_from_the_model_folder(tmp_path, section, change):
    manifest = shutil.copytree(bundled_path(), tmp_path / "model") / "model.json"
    stored = json.loads(manifest.read_bytes())
    stored["settings"][section] |= change
    manifest.write_text(json.dumps(stored))
    assert f1(Fixer(manifest.parent).load(), GLUED) < f1(FIXER.load(), GLUED) - 0.001
