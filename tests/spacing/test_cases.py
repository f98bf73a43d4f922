"""The cases in cases/*.txt, as written and in the other forms that crawls hold."""

import json
import re
import unicodedata
from pathlib import Path

import pytest

from hebspace_cli import Fixer

FIXER = Fixer()


def cases(*names):
    files = (Path(__file__).parent / "cases" / f"{name}.txt" for name in names)
    lines = (line for file in files for line in file.read_text(encoding="utf-8").splitlines())
    return [line.replace("⏎", "\n") for line in lines if not line.startswith("# ")]


def check(case):
    assert FIXER.fix(case.replace("¦", "")) == case.replace("¦", " ")


CASES = cases("rules", "protected", "words")


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_case(case):
    check(case)


STRUCTURE = [
    json.loads(row)
    for row in (Path(__file__).parent / "cases" / "structure.jsonl").read_bytes().splitlines()
]
MODEL_KINDS = ("after-acronym", "common-glue", "closed-compound")


@pytest.mark.parametrize(
    "case", [c for c in STRUCTURE if c["kind"] not in MODEL_KINDS], ids=lambda case: case["kind"]
)
def test_structure(case):
    assert FIXER.fix(case["input"]) == case["output"]


def test_line_endings_and_neighbouring_lines_change_nothing():
    for case in [
        *cases("protected"),
        *(
            c["input"]
            for c in STRUCTURE
            if c["input"] == c["output"] and c["kind"] not in MODEL_KINDS
        ),
    ]:
        check(case.replace("\n", "\r\n"))
        if not case.startswith((" ", "\t", "---")):
            check(f"זו שורה ראשונה, והיא תקינה.¦כמעט\n\n{case}\n")


@pytest.mark.xfail
@pytest.mark.parametrize("case", cases("known-failures"), ids=lambda _: "known")
def test_known_failure(case):
    check(case)


def test_the_command_agrees_with_the_library(hebspace):
    rows = "".join(json.dumps({"text": case.replace("¦", "")}) + "\n" for case in CASES)
    fixed = hebspace("fix", stdin=rows.encode()).stdout.splitlines()
    assert [json.loads(row)["text"] for row in fixed] == [c.replace("¦", " ") for c in CASES]


def after_letters(mark):
    return lambda case: re.sub("[א-ת]", lambda letter: letter[0] + mark, case)


def replacing(plain, variant):
    return lambda case: case.replace(plain, variant)


PRESENTATION_FORMS = {
    ord(unicodedata.normalize("NFKD", chr(form))[0]): form for form in range(0xFB20, 0xFB4F)
    if unicodedata.category(chr(form)) == "Lo"
}  # fmt: skip
VARIANTS = {
    "niqqud": after_letters("\N{HEBREW POINT QAMATS}\N{HEBREW POINT DAGESH OR MAPIQ}"),
    "cantillation": after_letters("\N{HEBREW ACCENT ETNAHTA}"),
    "direction marks": after_letters("\N{RIGHT-TO-LEFT MARK}"),
    "soft hyphens": after_letters("\N{SOFT HYPHEN}"),
    "colour codes": after_letters("\x1b[1;31m"),
    "presentation forms": lambda case: case.translate(PRESENTATION_FORMS),
    "no-break space": replacing(" ", "\N{NO-BREAK SPACE}"),
    "zero-width space": replacing(" ", "\N{ZERO WIDTH SPACE}"),
    "geresh": replacing("'", "\N{HEBREW PUNCTUATION GERESH}"),
    "acute": replacing("'", "\N{ACUTE ACCENT}"),
    "curly apostrophe": replacing("'", "\N{RIGHT SINGLE QUOTATION MARK}"),
    "backtick": replacing("'", "`"),
    "gershayim": replacing('"', "\N{HEBREW PUNCTUATION GERSHAYIM}"),
    "two apostrophes": replacing('"', "''"),
    "entity": replacing('"', "&quot;"),
}


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_each_form_gives_the_result_of_the_plain_one(variant):
    for case in cases("rules", "words"):
        check(variant(case))


def test_no_space_goes_inside_a_ligature():
    text = "הוא קרא\N{HEBREW LETTER LAMED}נו " + "קר\N{HEBREW LIGATURE ALEF LAMED}כולם בבוקר"
    assert len(Fixer(threshold=0.01).fix(text).replace(" ", "")) == len(text.replace(" ", ""))
    assert not Fixer(threshold=0.01).edits("קר\N{HEBREW LIGATURE ALEF LAMED}כולם")
