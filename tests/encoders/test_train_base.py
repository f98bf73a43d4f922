import json
import random

import pytest
import transformers

from hebspace_cli.cli.models.train_base import SETTINGS
from hebspace_cli.gold.corrupt import corrupt
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.training.pretrained import IGNORED, open_encoder
from hebspace_cli.training.sentences import sample_sentences
from hebspace_cli.training.space_finetune import label_rows

TUNING = ["--learning-rate", "1e-3", "--examples", "1000", "--batch-size", "8"]
TUNING += ["--keep-negatives", "0.5"]
GLUED = "דנהקונה שולחן ליד חיפה.\nיוסי מחפשעיתון לידאילת.\n"
FIXED = "דנה קונה שולחן ליד חיפה.\nיוסי מחפש עיתון ליד אילת.\n"


@pytest.fixture(scope="module")
def tuned(invoke, toy_text, char_model):
    folder = toy_text.parent / "tuned"
    invoke("train", toy_text, "-o", folder, "--base", char_model, *TUNING)
    return folder


def test_the_chain_learns_to_restore_spaces(invoke, hebspace, tuned, toy_text):
    metrics = json.loads((tuned / "metrics.json").read_text())
    assert min(metrics["precision"], metrics["recall"], metrics["f1"]) > 0.85
    assert {"settings.json", "loss.png", "model.json"} <= {path.name for path in tuned.iterdir()}
    assert transformers.AutoModelForTokenClassification.from_pretrained(tuned).num_labels == 2
    assert hebspace("fix", "--model", tuned, "--raw", stdin=GLUED.encode()).stdout.decode() == FIXED
    options = ["--raw", "--data", toy_text, "--limit", 50, "--baseline", "none"]
    table = invoke("bench", "--model", tuned, *options).stdout
    row = next(line for line in table.splitlines() if line.startswith("tuned --raw"))
    right, wrong, missed = map(int, row.split()[2:5])
    assert right > 5 * (wrong + missed)


def test_calibrating_needs_no_more_training(invoke, interrupt, tuned, toy_text, char_model):
    rows = zip(GLUED.splitlines(), FIXED.splitlines(), strict=True)
    labelled = toy_text.parent / "labelled.jsonl"
    labelled.write_text("".join(json.dumps({"input": a, "output": b}) + "\n" for a, b in rows))
    before = json.loads((tuned / "model.json").read_text())
    steps = interrupt(1)
    invoke("train", toy_text, "-o", tuned, "--base", char_model, *TUNING, "--calibrate", labelled)
    after = json.loads((tuned / "model.json").read_text())
    assert not steps
    assert after["threshold"] != before["threshold"]
    assert after["checksums"] == before["checksums"]


def test_the_defaults_are_the_papers():
    defaults = {name: default for name, (_, default, _) in SETTINGS.items()}
    paper = {"examples": 30_000, "keep_negatives": 0.1, "batch_size": 16, "learning_rate": 2e-6}
    assert defaults == paper | {"epochs": 1, "warmup_steps": None}


def test_a_resumed_run_ends_with_the_same_weights(
    invoke, interrupt, toy_text, dicta_like, tmp_path
):
    """The base has dropout and old weight names, and a resume must restore both."""
    command = ["train", toy_text, "--base", dicta_like, "--examples", 160, "--epochs", 2]
    command += ["--learning-rate", 1e-2, "-o"]
    invoke(*command, tmp_path / "whole")
    steps = interrupt(13)
    invoke(*command, tmp_path / "cut", ok=False)
    invoke(*command, tmp_path / "cut")
    assert steps == [*range(1, 14), *range(13, 21)]
    whole, cut = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "cut"))
    assert whole == cut
    # The tokenizer pads with 3. A RoBERTa whose config changed to match would shift its positions.
    assert transformers.AutoConfig.from_pretrained(tmp_path / "cut").pad_token_id == 0
    assert len(transformers.AutoTokenizer.from_pretrained(tmp_path / "cut").tokenize("אב גד")) == 5
    assert json.loads((tmp_path / "cut/metrics.json").read_text())["warmup_steps"] == 5


def test_labels_follow_offsets_whatever_the_tokenizer_drops_or_adds(dicta_like):
    encoder = open_encoder(str(dicta_like))
    assert len(encoder.tokenizer("אב גד", add_special_tokens=False)["input_ids"]) == 5
    rng = random.Random(0)
    words = ["שָׁלוֹם", "ש…ם", "ש🙂ן", "שוב", "\N{HEBREW LETTER SHIN WITH SHIN DOT}ר"]
    pairs = [corrupt(" ".join(rng.choices(words, k=8)), rng) for _ in range(100)]
    for pair, row in zip(pairs, label_rows(pairs, encoder, 1.0, 0), strict=True):
        tokens = encoder.tokenizer.convert_ids_to_tokens(row["input_ids"])
        spaced = [" " * (label == 1) + t for t, label in zip(tokens, row["labels"], strict=True)]
        assert "".join(spaced[1:-1]) == "".join(encoder.tokenizer.tokenize(pair.output))


def test_all_positives_and_a_tenth_of_negatives_are_kept(dicta_like):
    pairs = [Pair("א" * 51, "א" * 25 + " " + "א" * 26)] * 200
    rows = label_rows(pairs, open_encoder(str(dicta_like)), 0.1, 0)
    assert {(r["labels"][0], r["labels"][26], r["labels"][-1]) for r in rows} == {
        (IGNORED, 1, IGNORED)
    }
    assert sum(row["labels"].count(0) for row in rows) == pytest.approx(1000, rel=0.1)


def test_the_sample_is_even_and_has_no_repeats(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("".join(f"זהו המשפט שמספרו {n}\n" * 2 for n in range(2000)), "utf-8")
    numbers = [
        int(s.split()[-1]) for s in sample_sentences([path], Reading(), 400, longest=99, seed=0)
    ]
    assert len(set(numbers)) == 400
    assert sum(number < 1000 for number in numbers) == pytest.approx(200, abs=50)


def test_unsuitable_bases_and_texts_are_refused_before_training(
    invoke, toy_text, char_model, bpe_model, tmp_path
):
    english = tmp_path / "english.txt"
    english.write_text("There is no Hebrew in this file.")
    for text, base, cause in [
        (toy_text, bpe_model, "not a character-level"),
        (toy_text, tmp_path, "cannot load it"),
        (english, char_model, "no Hebrew sentence"),
    ]:
        result = invoke("train", text, "-o", tmp_path / "out", "--base", base, ok=False)
        assert cause in result.stderr.splitlines()[-1]
        assert not (tmp_path / "out").exists()


def test_its_options_are_refused_without_base(invoke, toy_text, tmp_path):
    result = invoke("train", toy_text, "-o", tmp_path / "out", "--keep-negatives", 1, ok=False)
    assert "--keep-negatives needs --base" in result.stderr
