from dataclasses import replace

import pytest

from hebspace_cli import Fixer
from hebspace_cli.text.batch import Texts


def sources(text, **settings):
    """With penalties that no score passes, so that the outcome does not hang on the weights."""
    pipeline = Fixer(threshold=0.02, **settings).load()
    filters = replace(
        pipeline.filters,
        suffix_penalty=pipeline.filters.suffix_penalty * 100,
        name_penalty=pipeline.filters.name_penalty * 100,
    )
    strict = replace(pipeline, filters=filters)
    texts = Texts.of([text])
    return [edit.source for edit in strict.find(texts).by_text(texts)[0]]


def test_the_suffix_filter_refuses_and_turns_off():
    text = "התלמידים אמרו שבבוקרהם יגיעו"
    assert sources(text) == ["suffix-filter"]
    assert sources(text, suffix_filter=False) == ["model"]


def test_the_ner_filter_refuses_and_turns_off():
    text = 'דיברתי עם ד"ר המומחהלרפואת עיניים'
    assert sources(text) == ["ner-filter"]
    assert sources(text, ner_filter=False) == ["model"]


def test_a_filter_is_no_veto():
    assert Fixer().fix("אחרי הארוחההם יצאו לטייל") == "אחרי הארוחה הם יצאו לטייל"
    assert Fixer().fix("דיברתי עם הרב הראשילישראל") == "דיברתי עם הרב הראשי לישראל"


def test_rules_turn_off_and_the_threshold_leaves_them_alone():
    text = "הגענו,אני רוצהלדעת"
    assert Fixer(rules=False).fix(text) == "הגענו,אני רוצה לדעת"
    assert Fixer(threshold=1).fix(text) == "הגענו, אני רוצהלדעת"


@pytest.mark.parametrize(
    ("word", "text"),
    [
        ("שלוםעולם", "קראנו את שלוםעולם אתמול"),
        ("שלוםעולם", "קראנו בשלוםעולם, אתמול"),
        ("שלוםעולם", "קראנו את שָׁלוֹםעוֹלָם אתמול"),
        ("ערוץ12", "צפינו בערוץ12 אתמול"),
        ("שלום.עולם", "(שלום.עולם)"),
    ],
)
def test_kept_words_stay_whole(word, text):
    assert Fixer().fix(text) != text
    assert Fixer(keep=[word]).fix(text) == text
    assert [edit.source for edit in Fixer(keep=[word]).edits(text, refused=True)] == ["keep-list"]


def test_keeping_a_word_keeps_no_longer_one():
    assert Fixer(keep=["שלוםעול"]).fix("שלוםעולם") == "שלום עולם"
