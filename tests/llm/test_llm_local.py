import json
import shutil

import pytest

HARD = [
    "שָׁלוֹם~עוֹלָם",
    "איזה~יופי 😀👩\u200d👧🇮🇱",
    "מחר~ירד גשם </s> 中文 \u2581",
    "  שורה~אחת\r\nושורה\u00a0שנייה\n",
    "א",
    "",
]


def read_rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_guided_decoding_makes_even_an_untrained_model_valid(llm, decoder_folder, pairs_file):
    done = llm("bench", "--model", decoder_folder, "--data", pairs_file(*HARD), "--json")
    free, guided = json.loads(done.stdout)["data"][0]["results"]
    assert (guided["invalid"], guided["failed"], guided["rows"]) == (0, 0, len(HARD))
    assert free["invalid"] == 5 / 6  # all but the empty row
    assert (free["words"]["right"], free["words"]["wrong"], free["words"]["missed"]) == (0, 0, 4)


def test_an_answer_does_not_depend_on_its_batch(llm, decoder_folder, pairs_file, tmp_path):
    bench = ["bench", "--model", decoder_folder, "--data", pairs_file(*HARD), "--precision", "fp32"]
    for size in (1, 4):
        llm(*bench, "--decoding", "guided", "--batch-size", size, "--answers", tmp_path / str(size))
    assert read_rows(tmp_path / "1") == read_rows(tmp_path / "4")


def test_rows_near_and_past_the_context_are_answered_or_fail(llm, decoders, pairs_file, tmp_path):
    data = pairs_file("😀" * 30, "😀" * 36, "😀" * 50, "שלום~עולם", "אב\ud83dגד", "א" * 10_001)
    answers = tmp_path / "answers.jsonl"
    options = ["--data", data, "--answers", answers, "--decoding", "guided"]
    done = llm("bench", "--model", decoders["byte-level"], *options, ok=False)
    assert "rows failed and are not scored" in done.stderr
    rows = read_rows(answers)
    assert rows[0]["valid"] and rows[3]["valid"]
    assert rows[1].get("valid") or "context" in rows[1]["failure"]
    for row, cause in [(2, "context"), (4, "surrogate"), (5, "10,000 characters")]:
        assert cause in rows[row]["failure"]
    assert rows[4]["input"] == "אב\ud83dגד"


def test_a_byte_that_the_tokenizer_lacks_fails_its_row(llm, decoders, pairs_file, tmp_path):
    model = shutil.copytree(decoders["byte-level"], tmp_path / "model")
    stored = json.loads((model / "tokenizer.json").read_bytes())
    stored["model"]["vocab"]["unused"] = stored["model"]["vocab"].pop("Q")
    (model / "tokenizer.json").write_text(json.dumps(stored))
    data = pairs_file("שלום~עולם", "Q")
    done = llm("bench", "--model", model, "--data", data, "--decoding", "guided", ok=False)
    assert "1 x holds a character that the model's tokenizer cannot write" in done.stderr


def test_a_local_model_takes_instructions_through_its_chat_template(llm, decoders, pairs_file):
    options = ["--data", pairs_file("שלום~עולם"), "--format", "prompt", "--decoding", "guided"]
    assert " 0.0% " in llm("bench", "--model", decoders["byte-level"], *options).stdout
    done = llm("bench", "--model", decoders["sentencepiece"], *options, ok=False)
    assert "no chat template" in done.stderr


def deepen(path):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"n_layer": 2}))


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        lambda model: (model / "config.json").write_text("{"),
        lambda model: deepen(model / "config.json"),
        lambda model: (model / "model.safetensors").write_bytes(b"cut"),
        lambda model: (model / "model.safetensors").unlink(),
        lambda model: (model / "tokenizer.json").write_text("{}"),
        lambda model: [path.unlink() for path in model.glob("tokenizer*")],
    ],
)
def test_a_damaged_model_is_a_one_line_error(llm, decoders, tmp_path, damage):
    model = shutil.copytree(decoders["byte-level"], tmp_path / "model")
    damage(model)
    done = llm("bench", "--model", model, "--answers", tmp_path / "answers", ok=False)
    assert done.stderr.startswith(f"Error: {model}: ") and done.stderr.count("\n") == 1
    assert not (tmp_path / "answers").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--device", "cuda:99"], "sees no cuda:99"), (["--retries", "1"], "needs --endpoint")],
)
def test_an_option_that_cannot_apply_is_refused(llm, decoders, options, message):
    assert message in llm("bench", "--model", decoders["byte-level"], *options, ok=False).stderr
