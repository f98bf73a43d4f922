"""`hebspace train`, on a made-up language that the bundled model cannot know."""

import json
import random
from importlib.resources import files

import pytest
from click.testing import CliRunner

from hebspace_cli import Fixer
from hebspace_cli.cli.main import cli
from hebspace_cli.gold.corrupt import corrupt_all
from hebspace_cli.gold.score import score
from hebspace_cli.runtime.folder import open_folder

RECIPE = """
name = "toy"
folds = 2
word_width = 8
first_pass_rounds = 2
bert_rounds = 1
bert_width = 24

[[text]]
match = "*.txt"
weight = 2
hold_out_every = 10

[[list]]
path = "names.tsv"
role = "family-names"
"""


def sentences(seed, count):
    rng = random.Random(0)
    words = ["".join(rng.choices("אבגדהוזחטילסעקרשת", k=rng.randint(2, 6))) for _ in range(3000)]
    weights = [1 / (rank + 5) for rank in range(len(words))]
    rng = random.Random(seed)
    return [" ".join(rng.choices(words, weights, k=10)) + "." for _ in range(count)]


def train(*arguments):
    return CliRunner().invoke(cli, ["train", *arguments])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = (line + "\n" * (1 + (n % 20 == 0)) for n, line in enumerate(sentences(1, 5000)))
    (tmp_path / "text.txt").write_text("".join(lines), encoding="utf-8")
    (tmp_path / "names.tsv").write_text("גולדברג\t12\nרוזנטל\t3\n", encoding="utf-8")
    (tmp_path / "recipe.toml").write_text(RECIPE)
    rows = ({"input": p.input, "output": p.output} for p in corrupt_all(sentences(2, 200)))
    (tmp_path / "labelled.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path


def test_it_learns_calibrates_and_repeats_itself(folder, hebspace):
    arguments = ("text.txt", "--recipe", "recipe.toml", "--calibrate", "labelled.jsonl", "-o")
    for output in ("one", "two"):
        result = train(*arguments, output)
        assert result.exit_code == 0, result.output
    assert open_folder("one").checksums == open_folder("two").checksums
    assert open_folder("one").threshold < 0.98  # the labelled text is dense

    pairs = list(corrupt_all(sentences(3, 300)))

    def f1(fixer):
        edits = fixer.edits_many(pair.input for pair in pairs)
        return score(pairs, ([e.offset for e in row] for row in edits)).words.measures()["f1"]

    assert f1(Fixer("one")) > 0.9 > f1(Fixer())
    fixed = hebspace("fix", "--model", "one", stdin=pairs[0].input.encode()).stdout
    assert fixed.decode() == Fixer("one").fix(pairs[0].input)


def test_a_small_real_text_needs_no_recipe(folder):
    result = train(str(files("hebspace_cli.evaluation") / "sample.txt"), "-o", "model")
    assert result.exit_code == 0, result.output
    assert Fixer("model").fix("בוקר,טוב") == "בוקר, טוב"


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("fodls = 3", "unknown key 'fodls'"),
        ("folds = 'many'", "folds should be int"),
        ("folds = 1", "at least 2"),
        ("bert_width = 50", "multiple of 24"),
        ("[[text]]\nweight = -1", "negative"),
        ("[[list]]\npath = 'names.tsv'\nrole = 'pets'", "'pets' is not one of"),
        ("[[list]]\npath = 'absent.tsv'\nrole = 'places'", "absent.tsv"),
        ("[[text]]\nweight = 0", "too little Hebrew"),
        ("[[text]]\nfold = 0", "too little Hebrew"),
        ("[[text]]\npasses = 0", "no examples"),
        ("name = ", "recipe.toml"),
    ],
)
def test_a_bad_recipe_is_named_and_leaves_nothing(folder, recipe, cause):
    (folder / "recipe.toml").write_text(recipe)
    before = set(folder.iterdir())
    result = train("text.txt", "--recipe", "recipe.toml", "-o", "model")
    assert result.exit_code == 1
    assert cause in result.output.splitlines()[-1]
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "too little Hebrew"),
        (b"only English\nhere\n", "too little Hebrew"),
        ("שלום עולם".encode("cp1255"), "not UTF-8"),
    ],
)
def test_unusable_text_is_named(folder, content, cause):
    (folder / "text.txt").write_bytes(content)
    result = train("text.txt", "-o", "model")
    assert result.exit_code == 1
    assert f"text.txt: {cause}" in result.output


def test_a_folder_in_use_is_never_overwritten(folder):
    result = train("text.txt", "-o", str(folder))
    assert result.exit_code == 1
    assert "already exists" in result.output
