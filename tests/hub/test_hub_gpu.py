"""These run on a real card, and skip without one."""

import json

import numpy as np
import pytest
from test_hub_devices import has_gpu, results

from hebspace_cli import Fixer
from hebspace_cli.evaluation.data import load_data
from hebspace_cli.runtime.network import Network

pytestmark = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")
SAMPLE = [pair.input for pair in load_data(None).pairs]


@pytest.mark.parametrize("name", ["bert", "roberta", "distilbert"])
def test_the_gpu_agrees_with_the_cpu(exported, name):
    on_gpu, on_cpu = (results(Network(exported[name], device, 1)) for device in ("cuda", "cpu"))
    assert np.abs(on_gpu - on_cpu).max() < 0.05


def test_a_text_scores_the_same_in_any_batch_on_the_gpu(exported):
    fixer = Fixer(model=exported["bert"].path, raw=True, threshold=0.5, device="cuda")
    assert fixer.edits_many(SAMPLE) == [fixer.edits(text) for text in SAMPLE]


def test_the_bundled_model_gives_the_same_text_on_the_gpu():
    assert Fixer(device="cuda").fix_many(SAMPLE) == Fixer(device="cpu").fix_many(SAMPLE)


def test_a_judge_on_the_gpu_agrees_with_the_cpu_in_any_batch(wise):
    glued = [text.replace(" ", "", 5) for text in SAMPLE]
    on_gpu, on_cpu = (Fixer(judge=wise[1], device=device) for device in ("cuda", "cpu"))
    assert on_gpu.fix_many(glued) == on_cpu.fix_many(glued) == list(map(on_gpu.fix, glued))


def test_bench_runs_on_the_gpu(invoke, sources):
    done = invoke("bench", "--gpu", "--model", sources["ayin"], "--repeat-to", 300, "--json")
    devices = {r["system"]: r["device"] for r in json.loads(done.stdout)["data"][0]["results"]}
    assert devices["bundled"] == devices["ayin"] == devices["ayin --raw"] == "cuda:0"
