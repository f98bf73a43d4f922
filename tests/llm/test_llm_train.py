import json

import pytest
import torch
from safetensors.torch import load_file

from hebspace_cli.gold.pairs import Pair
from hebspace_cli.llm.decoder import open_decoder
from hebspace_cli.llm.examples import Examples
from hebspace_cli.shards.formats.batches import Reading
from hebspace_cli.training.progress import Progress
from hebspace_cli.training.sentences import sample_sentences

BRIEF = ["--sentences", 16, "--batch-size", 4, "--learning-rate", 1e-2, "--precision", "fp32"]


def same_weights(one, other):
    one, other = (load_file(folder / "model.safetensors") for folder in (one, other))
    assert one.keys() == other.keys()
    return all(torch.equal(one[name], other[name]) for name in one)


def test_the_loss_covers_the_answer_and_its_end_alone(decoder_folder):
    decoder = open_decoder(str(decoder_folder))
    pairs = [Pair("מחרירד גשם", "מחר ירד גשם"), Pair("😀" * 99, "😀" * 99)]
    (example,) = Examples(pairs, decoder)  # the second does not fit
    start = "<s> " if "sentencepiece" in decoder_folder.name else ""
    whole = f"{start}[SRC] מחרירד גשם [/SRC]\nמחר ירד גשם</s>"
    assert decoder.tokenizer.decode(example["input_ids"]) == whole
    learned = [label for label in example["labels"] if label != -100]
    assert decoder.tokenizer.decode(learned) == "מחר ירד גשם</s>"
    assert example["labels"] == [-100] * (len(example["input_ids"]) - len(learned)) + learned


def test_sentences_come_from_every_file(tmp_path):
    paths = [tmp_path / "first.txt", tmp_path / "second.txt"]
    for path in paths:
        lines = (f"משפט {number} מתוך הקובץ {path.stem}\n" for number in range(1000))
        path.write_text("".join(lines), encoding="utf-8")
    sample = sample_sentences(paths, Reading(), 200, longest=500, seed=0)
    assert len(sample) == 200
    assert 70 < sum("second" in sentence for sentence in sample) < 130


def test_a_trained_model_restores_spaces_both_ways(llm, decoders, clean_text, tmp_path):
    model = tmp_path / "model"
    recipe = ["--batch-size", 20, "--device-batch-size", 20, "--epochs", 8, "--learning-rate", 1e-2]
    done = llm("train", clean_text, "--base", decoders["sentencepiece"], "-o", model, *recipe)
    assert done.stdout == ""
    figures = json.loads((model / "metrics.json").read_text())
    assert figures["examples"] == 200 and 25 < figures["corrupted"] < 55
    assert not list(model.glob("*.bin"))
    done = llm("bench", "--model", model, "--data", clean_text, "--limit", 12, "--json")
    free, guided = json.loads(done.stdout)["data"][0]["results"]
    assert free["words"]["f1"] > 0.6 and guided["words"]["f1"] > 0.8


@pytest.mark.parametrize("method", [[], ["--lora", "--lora-rank", 2]])
def test_an_interrupted_run_resumes_to_the_same_weights(
    llm, decoder_folder, clean_text, tmp_path, monkeypatch, method
):
    train = ["train", clean_text, "--base", decoder_folder, *BRIEF, *method, "-o"]
    llm(*train, tmp_path / "whole")
    assert not same_weights(tmp_path / "whole", decoder_folder)
    steps = []

    def interrupt_once(self, args, state, control, **_):
        steps.append(state.global_step)
        if steps == [1, 2, 3]:
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "on_step_end", interrupt_once)
    llm(*train, tmp_path / "resumed", ok=False)
    llm(*train, tmp_path / "resumed")
    llm(*train, tmp_path / "resumed")  # finished: nothing more to do
    assert steps == [1, 2, 3, 3, 4]
    assert same_weights(tmp_path / "whole", tmp_path / "resumed")


def test_another_seed_or_text_is_another_run(llm, decoders, clean_text, tmp_path):
    train = ["train", clean_text, "--base", decoders["byte-level"], *BRIEF, "-o"]
    llm(*train, tmp_path / "one")
    llm(*train, tmp_path / "other", "--seed", 1)
    assert not same_weights(tmp_path / "one", tmp_path / "other")
    clean_text.write_text("זהו משפט אחר לגמרי מהקודמים.", encoding="utf-8")
    assert "other settings (text)" in llm(*train, tmp_path / "one", ok=False).stderr


def test_bad_input_is_refused_before_anything_is_written(llm, decoders, clean_text, tmp_path):
    base, english = decoders["byte-level"], tmp_path / "english.txt"
    english.write_text("There is no Hebrew in this file.")
    for arguments, message in [
        ([english, "--base", base], "no Hebrew sentence"),
        ([tmp_path / "missing.txt", "--base", base], "missing.txt"),
        ([clean_text, "--base", tmp_path / "missing"], "folder of a decoder"),
        ([clean_text, "--base", base, "--lora-rank", 4], "needs --lora"),
        ([clean_text, "--base", base, "--learning-rate", "nan"], "--learning-rate"),
    ]:
        assert message in llm("train", *arguments, "-o", tmp_path / "out", ok=False).stderr
        assert not (tmp_path / "out").exists()
    assert "new folder" in llm("train", clean_text, "--base", base, "-o", base, ok=False).stderr


def test_a_run_that_diverges_writes_no_model(llm, decoders, clean_text, tmp_path):
    options = ["--base", decoders["byte-level"], *BRIEF, "--learning-rate", 1e30]
    done = llm("train", clean_text, *options, "-o", tmp_path / "out", ok=False)
    assert "lower --learning-rate" in done.stderr
    assert not (tmp_path / "out" / "model.safetensors").exists()
