"""What must hold for any text."""

import pickle
import random
import re
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.resources import files
from itertools import pairwise, product

import numpy as np
import pytest

from hebspace_cli import Fixer, HebspaceError
from hebspace_cli.spacing.bundled import record, screen, windows
from hebspace_cli.spacing.bundled import scorer as lexicon_scorer
from hebspace_cli.text.batch import Texts

SAMPLE = (files("hebspace_cli.evaluation") / "sample.txt").read_text(encoding="utf-8")
WORDS = re.findall("[א-ת]+", SAMPLE)
ODDMENTS = [
    *".,!?:;()[]<>#@`'\"&\\/=_{-\n\r\t\0…",
    *("\N{HEBREW POINT HIRIQ}", "\N{RIGHT-TO-LEFT MARK}", "\N{LINE SEPARATOR}", "\ud83d", "🙂"),
    *("\N{HEBREW LIGATURE ALEF LAMED}", "\N{HEBREW LIGATURE YIDDISH DOUBLE VAV}"),
    *("&quot;", "```", "<code>", "</", "http://", ".com", "abc", "12", "مرحبا", "ו", "ה"),
]
EAGER = Fixer(threshold=0.2)


def messy_texts(seed, count=400):
    rng = random.Random(seed)

    def text():
        start, spaced, odd = rng.randrange(len(WORDS)), rng.random(), rng.random() ** 3
        parts = (
            (rng.choice(ODDMENTS) if rng.random() < odd else word) + " " * (rng.random() < spaced)
            for word in WORDS[start : start + rng.choice([0, 1, 2, 5, 40])]
        )
        return "".join(parts)

    return [text() for _ in range(count)]


@pytest.mark.parametrize("seed", range(4))
def test_removing_the_inserted_spaces_gives_back_the_input(seed):
    texts = messy_texts(seed)
    all_edits = EAGER.edits_many(texts)
    assert sum(map(len, all_edits)) > 500
    for text, fixed, edits in zip(texts, EAGER.fix_many(texts), all_edits, strict=True):
        offsets = [edit.offset for edit in edits]
        assert offsets == sorted(set(offsets))
        assert fixed == " ".join(map(text.__getitem__, map(slice, [0, *offsets], [*offsets, None])))
        for offset in offsets:
            assert 0 < offset < len(text)
            assert not text[offset - 1].isspace() and not text[offset].isspace()
            assert not unicodedata.combining(text[offset])


@pytest.mark.parametrize("seed", range(3))
def test_a_result_depends_on_its_own_text_alone(seed):
    texts = messy_texts(seed)
    together = EAGER.edits_many(texts, refused=True)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: EAGER.edits(text, refused=True), texts)) == together
    assert EAGER.edits_many(texts[::-1], refused=True) == together[::-1]


def test_nothing_is_read_across_the_edge_of_a_text():
    filters = replace(EAGER.load().filters, name_penalty=99, suffix_penalty=99)
    pipeline = replace(EAGER.load(), filters=filters)
    endings = ["ביקרנו את הרב", "א", "ראו www", "איז און", "(ו", 'אמר "שלום', "x =", "<code>", "5"]
    openings = [
        mark + rest
        for mark in ("", " ", ".", ",", ")", '"', "'")
        for rest in ("המומחהלרפואת עיניים", 'שלום,עולם"', "הביתה")
    ]

    def edits(*strings):
        texts = Texts.of(strings)
        return pipeline.find(texts).by_text(texts)

    for first, second in product(endings, openings):
        assert edits(first, second) == [*edits(first), *edits(second)]
        assert edits(second, first) == [*edits(second), *edits(first)]


def test_a_result_does_not_depend_on_where_the_work_is_cut(monkeypatch):
    texts = ["".join(WORDS * 4), " ".join(map("".join, pairwise(WORDS * 3))), *messy_texts(0, 50)]
    whole = EAGER.edits_many(texts)
    assert screen.STRIDE % windows.PART == 0
    assert screen.GAPS_AT_ONCE >= record.REACH  # the record stage sees one `Gaps` each way
    monkeypatch.setattr(screen, "GAPS_AT_ONCE", record.REACH)
    monkeypatch.setattr(lexicon_scorer, "WINDOWS_AT_ONCE", 3)
    assert EAGER.edits_many(texts) == whole


def test_no_gap_is_lost_at_a_seam_of_a_long_run():
    sentence = "הממשלה החליטה אתמול לדחות את הדיון בתקציב לשבוע הבא"
    for shift in range(6):
        text = " ".join([*["אנחנו"] * shift, *[sentence] * 60])
        assert Fixer().fix(text.replace(" ", "")) == text


@pytest.mark.parametrize(
    "unit", ["א", "אב", "א,", "א.", ".", "<a", "<code>", "#", "a@", "`", "a/", 'ל"אב', "&", "(א"]
)
def test_a_long_repeat_with_no_space_finishes(unit):
    """Anything quadratic would take hours here."""
    text = "שלום" + unit * (300_000 // len(unit)) + "עולם"
    assert EAGER.fix(text).replace(" ", "") == text


def test_bytes_that_are_not_utf8_stay_within_their_text():
    rng = np.random.default_rng(0)
    data = rng.choice(np.frombuffer("שלוםעולם,🙂… &#;<".encode(), np.uint8), 100_000)
    offsets = np.unique([0, len(data), *rng.integers(len(data), size=5000)])
    positions = EAGER.find(Texts(data, offsets)).positions
    assert len(positions)
    assert (np.diff(positions) > 0).all()
    assert positions[-1] < len(data)
    assert not np.isin(positions, offsets).any()


def test_a_loaded_fixer_pickles_as_its_settings():
    fixer = Fixer(keep=["שלוםעולם"], rules=False)
    fixer.load()
    stored = pickle.dumps(fixer)
    assert len(stored) < 1000
    assert pickle.loads(stored).fix("שלוםעולם,אני רוצהלדעת") == "שלוםעולם,אני רוצה לדעת"


def test_fixing_imports_no_training_library():
    script = (
        "import sys; from hebspace_cli import Fixer; Fixer().fix('שלוםעולם');"
        "print(*{'torch', 'transformers', 'pyarrow', 'hebspace_cli.llm'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def test_empty_input():
    assert Fixer().fix("") == ""
    assert Fixer().fix_many([]) == []


def test_misuse_is_refused():
    with pytest.raises(TypeError, match="in a list"):
        Fixer().fix_many("שלוםעולם")
    with pytest.raises(TypeError, match="in a list"):
        Fixer(keep="שלוםעולם")
    for threshold in (-1, 98, float("nan")):
        with pytest.raises(HebspaceError, match="from 0 to 1"):
            Fixer(threshold=threshold)
