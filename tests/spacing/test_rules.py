"""Rules and guards as named units: their examples, their page, and users' control of them."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from stand_ins import EveryGap, fix_with

from hebspace_cli import Fixer, HebspaceError
from hebspace_cli.spacing import guards
from hebspace_cli.spacing.guards import GUARDS, custom
from hebspace_cli.spacing.rules import RULES

FIXER, TIDY = Fixer(), Fixer(tidy=True)
PAGE = Path(__file__).parents[2] / "docs" / "rules.md"
BINDS_ONLY_THE_MODEL = ("letter-run", "ligature")


def name(unit):
    return unit.name


def cell(example):
    shown = example.replace("\n", "⏎").replace("|", "\\|")
    return f"`` {shown} ``" if "`" in shown else f"`{shown}`"


def rows():
    for rule in sorted(RULES, key=lambda rule: (rule.tidy, rule.name)):
        yield f"| `{rule.name}` | {rule.description} | {cell(rule.before)} | {cell(rule.after)} |"
    for guard in GUARDS:
        description = guard.description.replace("|", "\\|")
        yield f"| `{guard.name}` | {description} | {cell(guard.example)} |"


def test_the_page_lists_every_rule_and_guard_and_nothing_else():
    lines = PAGE.read_text(encoding="utf-8").splitlines()
    assert [line for line in lines if re.match(r"\| `[a-z][a-z-]+` \|", line)] == list(rows())


@pytest.mark.parametrize("rule", RULES, ids=name)
def test_a_rule_makes_its_example_and_can_be_skipped(rule):
    fixer = TIDY if rule.tidy else FIXER
    assert fixer.fix(rule.before) == rule.after
    assert {(edit.source, edit.rule) for edit in fixer.edits(rule.before)} == {("rule", rule.name)}
    others = Fixer(tidy=rule.tidy, rules=not rule.tidy, skip_rules=[rule.name])
    assert others.fix(rule.before) == rule.before


@pytest.mark.parametrize("guard", GUARDS, ids=name)
def test_a_guard_alone_keeps_its_example(guard, monkeypatch):
    assert FIXER.fix(guard.example) == guard.example
    scorer = EveryGap(guard.name in BINDS_ONLY_THE_MODEL)
    guarded = fix_with(scorer, [guard.example], FIXER)
    assert fix_with(scorer, [guard.example], FIXER, guards=None) != guarded
    if guard.finds:
        woken = guards._woken
        monkeypatch.setattr(guards, "_woken", lambda *found: woken(*found) - {guard})
        assert fix_with(scorer, [guard.example], FIXER) != guarded


def test_no_model_can_split_a_run_of_one_letter():
    fixed = fix_with(EveryGap(), ["חחחחחח", "אבבבבג", "אבבבג"], FIXER)
    assert fixed == ["חחחחחח", "א בבבב ג", "א ב ב ב ג"]


def test_the_model_has_no_rule_name():
    edits = FIXER.edits("הגענו,אני רוצהלדעת")
    assert [(e.source, e.rule) for e in edits] == [("rule", "after-comma"), ("model", None)]


def test_skipping_rules_leaves_the_others(hebspace):
    text = "הגענו,ישבנו.אכלנו 20%מהאוכל\n".encode()
    options = ("--format", "text", "--skip-rule", "after-comma", "--skip-rule", "after-symbol")
    assert hebspace("fix", *options, stdin=text).stdout.decode() == "הגענו,ישבנו. אכלנו 20%מהאוכל\n"


@pytest.mark.parametrize("wrong", ["comma", "url", "", "after-comma\n"])
def test_an_unknown_rule_is_refused_with_the_names(wrong):
    with pytest.raises(HebspaceError, match="no such rule") as error:
        Fixer(skip_rules=[wrong])
    assert "\n" not in str(error.value)
    assert all(rule.name in str(error.value) for rule in RULES)


@pytest.mark.parametrize(
    ("patterns", "case"),
    [
        (["«.*?»"], "אמר,¦ואז «הגענו,אני רוצהלדעת» והלך,¦הביתה"),
        (["«.*?»", r"§\S+"], "🙂 שָׁלוֹם \ud83d «הגענו,ואז» §הגענו,ואז הגענו,¦ואז"),
        ([r"\p{Hebrew}+,"], "הגענו,¦ואז הלכנו"),  # the edge of a match is outside it
        ([r"(?m)^>.*"], "הגענו,¦ואז הלכנו לישון\n> הגענו,ואז\nהגענו.¦ואז"),
        (["x*"], "הגענו,¦ואז"),
    ],
)
def test_protect_binds_rules_and_model(patterns, case):
    fixer = pickle.loads(pickle.dumps(Fixer(protect=patterns)))
    texts = ["«הגענו", case.replace("¦", ""), "ואז,הלכנו הביתה»"]
    assert fixer.fix_many(texts)[1] == case.replace("¦", " ")


def test_protect_binds_tidy_and_never_leaves_half_a_move():
    assert Fixer(tidy=True, protect=[" [?]"]).fix("באמת ? כן !") == "באמת ? כן!"
    assert Fixer(tidy=True, protect=[",ואז"]).fix("שלום ,ואז") == "שלום ,ואז"


def test_protect_on_the_command_line(hebspace):
    row = json.dumps({"text": "«הגענו,ואז» הגענו,ואז"}).encode() + b"\n"
    fixed = hebspace("fix", "--protect", "«.*?»", stdin=row).stdout
    assert json.loads(fixed)["text"] == "«הגענו,ואז» הגענו, ואז"
    failed = hebspace("fix", "--protect", "(א", stdin=row, ok=False)
    assert "invalid regular expression" in failed.stderr
    assert failed.stdout == b""


def test_a_slow_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(custom, "SECONDS", 0.05)
    with pytest.raises(HebspaceError, match="too slow"):
        Fixer(protect=["(a|aa)+$"]).fix("הגענו,ואז " + "a" * 80 + "!")


def test_regex_is_imported_only_for_protect():
    script = "import sys, hebspace_cli; hebspace_cli.Fixer().fix('הגענו,ואז'); print(*sys.modules)"
    assert b"regex" not in subprocess.check_output([sys.executable, "-c", script]).split()


HOSTILE = [
    *"[]({}<>`\"'$\\/|=_:;,.%@#~ \n\t",
    *("[[", "](", "][", "![", "[a]", "[a]: ", "[^", "[/", "[code]", "[a=", "{{", '{"', "{|", "```"),
    *("<a ", '<a b="', "<!--", "<pre>", "<א", "\\[", "\\\\[", "\\begin{math}", "$$", '"""', ',"'),
    *("a(", "a.", "a/", "://", "a=", "SELECT ", "\n\n    ", "א,ב\n", "1יא", "יב:", "**", '="'),
    *(" ,", "( ", " )", ' " ', "אב :\n", " ם", "ב- "),
]


@pytest.mark.parametrize("unit", HOSTILE, ids=range(len(HOSTILE)))
def test_a_long_repeat_of_any_opener_finishes(unit):
    """Anything quadratic would take minutes here."""
    texts = [f"שלום,{unit * 100_000}שלום,עולם", f"{unit}שלום,עולם" * 10_000]
    for text, fixed in zip(texts, fix_with(EveryGap(False), texts, TIDY), strict=True):
        assert fixed.replace(" ", "") == text.replace(" ", "")
