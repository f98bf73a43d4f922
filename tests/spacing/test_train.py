"""`hebspace train`, on a made-up language that the bundled model cannot know."""

import json
import random
from importlib.resources import files

import pytest
import torch
from click.testing import CliRunner

from hebspace_cli import Fixer
from hebspace_cli.cli.main import cli
from hebspace_cli.gold.corrupt import corrupt_all
from hebspace_cli.gold.score import score
from hebspace_cli.runtime.folder import open_folder
from hebspace_cli.text.keys import keys_of
from hebspace_cli.training.bundled.corpus import Part, encode
from hebspace_cli.training.bundled.lexicon.cleaning import find_glue
from hebspace_cli.training.bundled.lexicon.counting import count
from hebspace_cli.training.bundled.lexicon.tables import build_lexicon
from hebspace_cli.training.bundled.recipe import Settings
from hebspace_cli.training.bundled.word_model import WordModel, _traits_of, stored_vectors

SAMPLE = files("hebspace_cli.evaluation") / "sample.txt"

RECIPE = """
name = "toy"
folds = 2
word_width = 8
first_pass_rounds = 2
bert_rounds = 1
bert_width = 24

[[text]]
match = "text.*"
weight = 2
hold_out_every = 10

[[list]]
path = "names.tsv"
role = "family-names"
"""


def sentences(seed, number):
    rng = random.Random(0)
    words = ["".join(rng.choices("אבגדהוזחטילסעקרשת", k=rng.randint(2, 6))) for _ in range(3000)]
    weights = [1 / (rank + 5) for rank in range(len(words))]
    rng = random.Random(seed)
    return [" ".join(rng.choices(words, weights, k=10)) + "." for _ in range(number)]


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


def test_it_learns_calibrates_and_gives_the_same_model_from_jsonl(folder, hebspace):
    arguments = ("text.txt", "--recipe", "recipe.toml", "--calibrate", "labelled.jsonl", "-o")
    documents = (folder / "text.txt").read_text(encoding="utf-8").strip().split("\n\n")
    (folder / "text.jsonl").write_text("".join(json.dumps({"body": d}) + "\n" for d in documents))
    as_jsonl = ("text.jsonl", "--field", "body", *arguments[1:])
    for given, output in ((arguments, "one"), (as_jsonl, "two")):
        result = train(*given, output)
        assert result.exit_code == 0, result.output
    assert open_folder("one").checksums == open_folder("two").checksums
    assert open_folder("one").threshold < 0.7  # the labelled text is dense

    pairs = list(corrupt_all(sentences(3, 300)))

    def f1(fixer):
        edits = fixer.edits_many(pair.input for pair in pairs)
        return score(pairs, ([e.offset for e in row] for row in edits)).words.measures()["f1"]

    assert f1(Fixer("one")) > 0.9 > f1(Fixer())
    fixed = hebspace("fix", "--model", "one", stdin=pairs[0].input.encode()).stdout
    assert fixed.decode() == Fixer("one").fix(pairs[0].input)


def test_a_small_real_text_needs_no_recipe_and_is_called_small(folder, caplog):
    result = train(str(SAMPLE), "-o", "model")
    assert result.exit_code == 0, result.output
    assert "too few for a useful model" in caplog.text
    assert [row.split()[0] for row in result.stdout.splitlines()] == ["Model", "new", "bundled"]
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
        ("שלום עולם".encode("cp1255"), "line 1 is not UTF-8"),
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


def test_common_glue_is_left_out_of_the_lexicon_and_a_true_word_stays():
    phrases = ["הם הלכו לשם אחר כך", "הוא דיבר על מה שקרה"] * 900
    text = [*phrases, "הם הלכו לשם אחרכך", *["ראינו עלמה אחת"] * 200, "ראינו שלוםעולם", "שלום עולם"]
    counts = count([Part(encode(text), 1.0, 0)], {})
    glue = find_glue(build_lexicon(counts, Settings()), counts)
    assert set(counts.words.keys[glue.certain]) == set(keys_of("אחרכך שלוםעולם"))


def test_word_vectors_start_from_another_models():
    words = stored_vectors(open_folder(None))
    assert words.table.requires_grad
    parts = [Part(encode(SAMPLE.read_text(encoding="utf-8").splitlines()), 1.0, 0)]
    traits = torch.tensor(_traits_of(parts[0].codes, Fixer().load().lexicon)[:1080].astype("i4"))
    torch.manual_seed(0)
    runs = traits.view(60, 18, -1)
    assert words.loss(runs) < WordModel(64).loss(runs) - 1
