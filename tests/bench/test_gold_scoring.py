import math
import random

import numpy as np
import pytest

from hebspace_cli import Edit, HebspaceError
from hebspace_cli.evaluation.data import load_data
from hebspace_cli.gold.calibrate import best_f1, choose_threshold, sweep
from hebspace_cli.gold.corrupt import corrupt_all, split_sentences, usable_sentences
from hebspace_cli.gold.pairs import Pair, insertions
from hebspace_cli.gold.score import pool, score

GLUED = Pair("שלוםעולם,מה נשמע", "שלום עולם, מה נשמע")


def counts(tally):
    return tally.right, tally.wrong, tally.missed


def test_insertions_are_recovered_from_any_text():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices("אב ,😀\n", k=rng.randrange(12)))
        offsets = [at for at in range(len(text)) if text[at] != " " and rng.random() < 0.3]
        fixed = "".join(" " * (at in offsets) + c for at, c in enumerate(text))
        assert insertions(text, fixed) == offsets


@pytest.mark.parametrize("changed", ["אבג", "אב ד", "אב", "אב גד", "אב\tג", ""])
def test_any_other_change_is_invalid(changed):
    assert insertions("אב ג", changed) is None


@pytest.mark.parametrize(
    ("marked", "between_words"),
    [
        ("אב|גד", True),
        ("אבָ|גד", True),
        ("אצ'|גד", True),
        ("אצ׳|גד", True),
        ("א\N{HEBREW LETTER BET WITH DAGESH}|גד", True),
        ("אב,|גד", False),
        ("אב־|גד", False),
        ("אב|12", False),
        ("ab|גד", False),
        ('אב"|גד', False),
    ],
)
def test_the_two_kinds_of_space(marked, between_words):
    pair = Pair(marked.replace("|", ""), marked.replace("|", " "))
    assert score([pair], [pair.gaps]).words.right == between_words


def test_counts_and_measures():
    result = score([GLUED] * 3, [[4, 9], [2, 4], [8]])
    assert counts(result.words) == (2, 1, 1)
    assert counts(result.punctuation) == (1, 1, 2)
    assert result.words.measures() == pytest.approx(
        {"precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3, "wrong_per_10k": 10_000 / 9}
    )
    assert (result.exact, result.rows) == (1, 3)


def test_nothing_is_scored_inside_an_unsure_span_but_its_edges_are():
    pair = Pair("אבגדהוזח", "אבג דהוזח", unsure=((2, 5),))
    assert counts(score([pair], [range(1, 8)]).words) == (0, 5, 0)


def test_a_set_with_no_labelled_punctuation_does_not_score_it_even_when_pooled():
    dense = score([Pair("שלוםעולם,מה", "שלום עולם,מה")], [[4, 9]])
    assert dense.punctuation is None
    pooled = pool([dense, score([GLUED], [[4, 9]])])
    assert (counts(pooled.words), counts(pooled.punctuation)) == ((2, 0, 0), (1, 0, 0))


def test_a_rare_word_counts_once_however_often_it_is_split():
    pair = Pair("אבגדה", "אבגדה", word="אבגדה")
    result = score([pair, pair], [[1, 3], []])
    assert (result.rare_words_split, result.rare_words, result.words.wrong) == (1, 2, 2)
    assert math.isnan(result.words.measures()["recall"])


def test_intervals_resample_documents_not_splits():
    one = Pair("אב", "א ב")
    low, high = score([one] * 400, [[1]] * 200 + [[]] * 200).words.intervals()["recall"]
    assert (low, high) == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.008)
    hundred = Pair("א" * 101, " ".join("א" * 101))
    clustered = score([hundred] * 4, [range(1, 101)] * 2 + [[]] * 2)
    assert np.ptp(clustered.words.intervals()["recall"]) >= 0.75


def test_corruption_follows_the_paper_and_its_seed():
    sentences = [pair.output for pair in load_data(None).pairs]
    pairs = list(corrupt_all(sentences, seed=1))
    assert [pair.output for pair in pairs] == sentences
    assert {len(pair.gaps) for pair in pairs} == {1, 2, 3, 4}
    assert all(pair.between_words(at) for pair in pairs for at in pair.gaps)
    assert pairs == list(corrupt_all(sentences, seed=1)) != list(corrupt_all(sentences, seed=2))
    share = np.mean([bool(pair.gaps) for pair in corrupt_all(sentences * 10, share=0.2)])
    assert share == pytest.approx(0.2, abs=0.04)


def test_training_data_loses_any_single_space():
    sentence = "הוא אמר: 12 ילדים, (רובם) מ Haifa  באו"
    pairs = list(corrupt_all([sentence] * 200, any_space=True))
    assert {len(pair.gaps) for pair in pairs} == {1, 2, 3, 4}
    assert {pair.input[at] for pair in pairs for at in pair.gaps} == set("א1י(מH")


def test_sentences():
    expected = ["הגענו ב-3.5 שעות.", "א. כהן הציג ת.ז. ונכנס!", "ואז…", "מה?", "שורה", "עוד שורה"]
    assert split_sentences(" ".join(expected[:5]) + "\r\n\n" + expected[5]) == expected
    assert (
        list(usable_sentences([" ".join(expected[:4]), "English only, no Hebrew"])) == expected[:2]
    )


def scored(right, wrong):
    pairs = [Pair("אבג", "א בג")] * len(right) + [Pair("אבג", "אבג")] * len(wrong)
    return pairs, [[Edit(1, chance, "model")] for chance in [*right, *wrong]]


def test_a_sweep_cuts_model_edits_only():
    pairs, edits = scored([0.9, 0.6], [0.7])
    edits[0].append(Edit(2, 0.99, "ner-filter"))
    edits[1] = [Edit(1, 0.6, "model")]
    points = sweep([*pairs, pairs[0]], [*edits, [Edit(1, 0.0, "rule")]], [0.5, 0.8, 0.95])
    assert [(p.precision, p.recall) for p in points] == [(0.75, 1), (1, 2 / 3), (1, 1 / 3)]
    assert best_f1(points).threshold == 0.5


def test_the_chosen_threshold_sits_between_wrong_and_right_and_no_one_example_decides():
    right, wrong = [0.999] * 100, [0.6] * 100
    chosen = choose_threshold(*scored(right, wrong))
    assert 0.9 < chosen < 0.995
    assert choose_threshold(*scored(right, [*wrong, 0.9985])) == pytest.approx(chosen, abs=0.01)


def test_the_chosen_threshold_favours_precision():
    # Taking the middle group would raise F1, and lower F0.5.
    assert choose_threshold(*scored([0.999] * 50 + [0.8] * 50, [0.8] * 50)) > 0.9


@pytest.mark.parametrize("pair", [Pair("אבג", "אבג"), Pair("אבג", "א בג")])
def test_calibration_needs_something_to_find(pair):
    with pytest.raises(HebspaceError):
        choose_threshold([pair], [[]])
