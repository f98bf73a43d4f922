import json
import shutil
import statistics
from pathlib import Path

import pytest
from safetensors.torch import load_file

from hebspace_cli.cli.models.eval_encoder import command

WINNER = ["--batch-size", "8", "--learning-rate", "1e-3", "--epochs", "4"]
GRID = [*WINNER, "--learning-rate", "1e-9", "--patience", "1"]


@pytest.fixture(scope="module")
def evaluate(invoke, bpe_model, toy_benchmarks):
    def run(output, *options, model=bpe_model, data=toy_benchmarks, ok=True):
        return invoke("eval-encoder", model, "--data", data, "-o", output, *options, ok=ok)

    return run


@pytest.fixture(scope="module")
def output(evaluate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    evaluate(folder, *GRID)
    return folder


def only_model(result):
    (model,) = json.loads(result.stdout)["models"].values()
    return model


def test_it_learns_chooses_on_validation_and_reruns_nothing(evaluate, interrupt, output):
    steps = interrupt(1)
    model = only_model(evaluate(output, *GRID, "--json"))
    assert not steps
    for task in model["tasks"].values():
        assert task["test"] > 90
        assert task["chosen"]["learning_rate"] == 1e-3
        won, lost = task["grid"]
        assert task["validation"] == won["validation"] > lost["validation"]
        assert set(lost) == {"batch_size", "learning_rate", "validation"}
        written = {path.name for path in Path(task["folder"]).iterdir()}
        assert {"settings.json", "metrics.json", "loss.png"} <= written
    assert model["tasks"]["smcd"]["examples"] == {"train": 108, "validation": 12, "test": 30}

    text = evaluate(output, *GRID).stdout
    assert text == (output / "results.txt").read_text("utf-8")
    assert text.splitlines()[1].split() == ["Model", "BMC", "NEMO", "NER", "AVG", "SMCD", "AVG"]
    assert "Learning rate" in text
    assert "95th pctl." in text


def test_a_cell_that_does_not_improve_stops_early_and_keeps_no_weights(output):
    (cell,) = output.glob("*/bmc/bs8-lr1e-09-*")
    assert json.loads((cell / "metrics.json").read_text())["steps"] == 2 * 12
    assert not list(cell.rglob("*.safetensors"))


def test_seeds_repeat_only_the_chosen_cell(evaluate, output):
    options = [*GRID, "--task", "smcd", "--seeds", 2]
    task = only_model(evaluate(output, *options, "--json"))["tasks"]["smcd"]
    assert len(task["test_by_seed"]) == 2
    assert task["sd"] == statistics.stdev(task["test_by_seed"])
    assert [cell.name.rsplit("-", 1)[0] for cell in output.glob("*/smcd/*-seed43-*")] == [
        "bs8-lr0.001-seed43"
    ]
    assert f"{task['mean']:.2f} ± {task['sd']:.2f}" in evaluate(output, *options).stdout


def test_the_saved_model_finds_names_for_the_ner_filter(evaluate, output, tmp_path, monkeypatch):
    import numpy as np

    from hebspace_cli.fixer import resolve_model
    from hebspace_cli.runtime.hub import NER
    from hebspace_cli.spacing.hub.ner import HubNer
    from hebspace_cli.text.batch import Texts

    monkeypatch.setenv("HEBSPACE_CACHE", str(tmp_path / "cache"))
    for weights in output.glob("*/nemo/*/model"):  # as after losing in a wider grid
        shutil.rmtree(weights)
    assert (
        "trained on nemo"
        in evaluate(output, *WINNER, "--patience", 1, "--save-ner", tmp_path / "ner").stdout
    )
    text = "מרים קונה שולחן ליד אילת"
    gaps = np.array([len(text[:at].encode()) for at in (2, 12, 22)])
    ner = HubNer(resolve_model(tmp_path / "ner", NER), "cpu")
    inside = ner.inside_entity(Texts.of([text]), gaps)
    assert inside.tolist() == [True, False, True]


def test_a_cell_resumes_to_the_same_result(evaluate, interrupt, dicta_like, tmp_path):
    options = [*WINNER, "--task", "bmc", "--max-steps", "bmc=30", "--max-steps", 5, "--json"]
    options += ["--freeze-embeddings", "--device-batch-size", 4]
    whole = only_model(evaluate(tmp_path / "whole", *options, model=dicta_like))["tasks"]["bmc"]
    steps = interrupt(15)
    evaluate(tmp_path / "cut", *options, model=dicta_like, ok=False)
    cut = only_model(evaluate(tmp_path / "cut", *options, model=dicta_like))["tasks"]["bmc"]
    assert steps == [*range(1, 16), *range(13, 31)]
    files = [Path(task["folder"], "model/model.safetensors") for task in (whole, cut)]
    assert files[0].read_bytes() == files[1].read_bytes()
    table = "bert.embeddings.word_embeddings.weight"
    assert load_file(files[0])[table].equal(load_file(dicta_like / "model.safetensors")[table])


@pytest.mark.parametrize("task", ["bmc", "smcd"])
def test_splitting_a_batch_gives_the_same_updates(evaluate, tmp_path, task):
    options = [*WINNER, "--task", task, "--max-steps", 3, "--precision", "fp32"]
    curves = []
    for size in (8, 2):
        evaluate(tmp_path / str(size), *options, "--device-batch-size", size)
        (history,) = tmp_path.glob(f"{size}/*/*/*/history.jsonl")
        rows = list(map(json.loads, history.read_text().splitlines()))[:3]
        curves.append([row[key] for row in rows for key in ("loss", "grad_norm")])
    assert curves[0] == pytest.approx(curves[1], rel=1e-3)


def test_changed_weights_or_data_are_not_taken_for_finished(
    evaluate, dicta_like, toy_benchmarks, tmp_path
):
    model = shutil.copytree(dicta_like, tmp_path / "model")
    data = shutil.copytree(toy_benchmarks, tmp_path / "data")
    options = [*WINNER, "--task", "smcd", "--max-steps", 1]
    for changed in (None, model / "config.json", data / "smcd/train.tsv"):
        if changed:
            changed.write_bytes(changed.read_bytes() + b"\n")
        evaluate(tmp_path / "out", *options, model=model, data=data)
    assert len(list(tmp_path.glob("out/*/smcd/*/metrics.json"))) == 3


def test_the_default_grid_is_the_papers():
    defaults = command.make_context("eval-encoder", ["model"]).params
    assert defaults["batch_sizes"] == (16, 32)
    assert defaults["learning_rates"] == (5e-6, 7e-6, 1e-5, 2e-5, 5e-5)
    assert (defaults["epochs"], defaults["patience"], defaults["seed"]) == (30, 3, 42)


def test_mistakes_are_refused_before_any_training(evaluate, tmp_path):
    (tmp_path / "mine.txt").touch()
    for options, cause in [
        ([tmp_path], "cannot load it"),  # as the second model
        (["--data", tmp_path], "check --data"),
        (["--save-ner", tmp_path], "choose a new one"),
        (["--save-ner", tmp_path / "ner", "--task", "smcd"], "needs an NER task"),
        (["--max-steps", "squad=5"], "squad"),
    ]:
        assert cause in evaluate(tmp_path / "out", *options, ok=False).stderr.splitlines()[-1]
        assert not (tmp_path / "out").exists()
