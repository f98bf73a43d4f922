"""Hub models through `fix`, `export --calibrate` and `bench`."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from hebspace_cli import Fixer, HebspaceError
from hebspace_cli.cli import bench
from hebspace_cli.evaluation.bench import systems
from hebspace_cli.evaluation.data import load_data
from hebspace_cli.fixer import resolve_model
from hebspace_cli.gold.calibrate import FLOOR, graded_edits, sweep
from hebspace_cli.gold.corrupt import corrupt_all
from hebspace_cli.gold.score import score
from hebspace_cli.runtime import hub, network, session
from hebspace_cli.runtime.folder import open_folder
from hebspace_cli.runtime.machine import cache_dir

TEXT = "אמרתי שלוםעולם בשעה טובה,ואז הלכתי"
# The model asks for a space before every ayin. The screen lets it try only the glued word.
BY_DEFAULT = "אמרתי שלום עולם בשעה טובה, ואז הלכתי"
RAW = "אמרתי שלום עולם בש עה טובה,ואז הלכתי"


def test_the_screen_and_rules_are_on_unless_raw(exported):
    assert Fixer(model=exported["ayin"].path).fix(TEXT) == BY_DEFAULT
    assert Fixer(model=exported["ayin"].path, raw=True).fix(TEXT) == RAW


def test_raw_cuts_at_the_papers_threshold_unless_told(exported):
    model, text = exported["bert"].path, "הילדים שיחקו בחצר עד שירד הערב וכולם חזרו הביתה " * 20
    every = Fixer(model=model, raw=True, threshold=FLOOR).edits(text)
    expected = [edit for edit in every if edit.score >= 0.9]
    assert any(edit.score < 0.98 for edit in expected)
    assert Fixer(model=model, raw=True).edits(text) == expected != every


def test_raw_needs_a_hub_model(invoke):
    assert "--model" in invoke("bench", "--raw", ok=False).stderr
    with pytest.raises(HebspaceError):
        Fixer(raw=True).fix(TEXT)


def test_after_the_first_run_a_model_needs_no_torch(hebspace, sources, model_cache):
    resolve_model(sources["ayin"])
    Fixer().fix(TEXT)
    shutil.copytree(cache_dir() / "kernels", model_cache.parent / "kernels")  # saves compiling
    settings = {"HEBSPACE_CACHE": str(model_cache.parent), "PYTHONPROFILEIMPORTTIME": "1"}
    done = hebspace(
        "fix", "--model", sources["ayin"], stdin=TEXT.encode(), env={**os.environ, **settings}
    )
    assert done.stdout.decode() == BY_DEFAULT
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "tokenizers" in imported
    assert not imported & {"torch", "transformers", "onnx"}
    assert "on the CPU" in done.stderr


@pytest.mark.parametrize("workers", [1, 3])
def test_fix_gives_the_same_with_any_workers(hebspace, exported, workers):
    options = ["--model", exported["ayin"].path, "--raw", "--workers", workers]
    done = hebspace("fix", *options, stdin=f"{TEXT}\n".encode() * 300)
    assert done.stdout.decode() == f"{RAW}\n" * 300


def test_the_ner_model_reads_only_sentences_with_a_doubtful_split(exported, monkeypatch):
    model, text = exported["ayin"].path, "זה משפט תקין. פגשתי את גולדעליה בתחנה. וגם זה תקין."
    (split,) = Fixer(model=model).edits(text)
    just_below = split.score - 1e-6
    fixer = Fixer(
        model=model, threshold=just_below, suffix_filter=False, ner_model=exported["ner"].path
    )
    fixer.load()
    read, run = [], network.Network.run

    def watch(self, rows, **options):
        rows = list(rows)
        read.extend(rows * (self._folder.name == "ner"))
        return run(self, rows, **options)

    monkeypatch.setattr(network.Network, "run", watch)
    assert [edit.source for edit in fixer.edits(text, refused=True)] == ["ner-filter"]
    assert len(read) == 1
    assert replace(fixer, threshold=0.5).edits(text) == [split]
    assert len(read) == 1


@pytest.mark.parametrize("name", [None, "bert"])
def test_a_sweep_gives_what_each_threshold_really_does(exported, name):
    fixer = Fixer(model=name and exported[name].path)
    pairs = list(corrupt_all(pair.output for pair in load_data(None).pairs))
    texts = [pair.input for pair in pairs]
    for point in sweep(pairs, graded_edits(fixer, texts), [0.5, 0.9, 0.99]):
        edits = replace(fixer, threshold=point.threshold).edits_many(texts)
        real = score(pairs, ([edit.offset for edit in each] for each in edits)).words.measures()
        assert (point.recall, point.f1) == pytest.approx((real["recall"], real["f1"]), abs=0.005)


def test_calibration_stores_a_threshold(invoke, sources, tmp_path):
    labelled = tmp_path / "labelled.jsonl"
    labelled.write_text(json.dumps({"input": TEXT, "output": BY_DEFAULT}))
    invoke("export", sources["ayin"], "-o", tmp_path / "model", "--calibrate", labelled)
    assert 0.1 < open_folder(tmp_path / "model").threshold < 0.98
    assert Fixer(model=tmp_path / "model").fix(TEXT) == BY_DEFAULT


def test_bench_scores_raw_as_it_does_the_pipeline_and_batched_torch(invoke, sources, tmp_path):
    clean = tmp_path / "clean.txt"
    clean.write_text(f"{BY_DEFAULT}. בערב נסענו לעיר עם הילדים.\n" * 5, encoding="utf-8")
    baselines = ["--baseline", "pipeline", "--baseline", "torch"]
    done = invoke(
        "bench", "--model", sources["ayin"], "--raw", "--data", clean, *baselines, "--json"
    )
    (data,) = json.loads(done.stdout)["data"]
    results = {result["system"]: result["words"] for result in data["results"]}
    assert list(results) == ["bundled", "ayin --raw", "ayin, pipeline", "ayin, batched torch"]
    assert results["ayin --raw"]["right"] > 0 < results["ayin --raw"]["wrong"]
    assert results["ayin --raw"] == results["ayin, pipeline"] == results["ayin, batched torch"]
    assert [each["against"] for each in data["speed_ups"]] == ["ayin, pipeline"] * 2


@pytest.mark.parametrize("loads", [True, False])
def test_bench_gpu_adds_the_papers_model_where_it_loads(invoke, sources, monkeypatch, loads):
    """With the CPU standing in for the card."""
    monkeypatch.setattr(session, "require_gpu", lambda index: "Test Card")
    monkeypatch.setattr(bench, "PAPER_SENTENCES", 200)
    monkeypatch.setattr(hub, "PAPER_MODEL", str(sources["ayin"]) if loads else "./absent")
    choose, asked = systems.choose_systems, []

    def on_the_cpu(template, *arguments, **options):
        asked.append(template.device)
        return choose(Fixer(device="cpu"), *arguments, **options)

    monkeypatch.setattr(systems, "choose_systems", on_the_cpu)
    done = invoke("bench", "--gpu", "--baseline", "none", "--json")
    results = json.loads(done.stdout)["data"][0]["results"]
    assert asked == ["cuda:0"]
    assert [r["system"] for r in results] == ["bundled", *["ayin", "ayin --raw"] * loads]
    assert all(r["sentences"] >= 200 and r["rows"] == 150 for r in results)
