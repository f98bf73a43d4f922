"""All of the GPU path that runs without a card. test_hub_gpu.py has the rest."""

import ctypes
import logging
import multiprocessing
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from hebspace_cli import HebspaceError
from hebspace_cli.runtime import devices, network, session
from hebspace_cli.runtime.network import FULL, HALF, Network, Row, open_network

runtime = session.import_runtime()
RNG = random.Random(0)
ROWS = [RNG.choices(range(4, 30), k=RNG.randint(3, 64)) for _ in range(300)]
ALLOCATION_FAILED = "BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer"


def has_gpu():
    try:
        return bool(session.require_gpu(0))
    except HebspaceError:
        return False


without_gpu = pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
cuda_wheel = pytest.mark.skipif(
    session.CUDA not in runtime.get_available_providers(), reason="needs onnxruntime-gpu"
)


class Card:
    """Stands in for a CUDA session: the same graph on the CPU, with a limit on its memory."""

    def __init__(self):
        self.tokens, self.shapes, self.threads, self.opened = 10**9, [], set(), []
        self.distort = lambda logits: logits

    def open(self, path, *, device):
        self.opened.append((path.name, device))
        self.session = session.open_session(path)
        return self

    def get_inputs(self):
        return self.session.get_inputs()

    def run(self, outputs, feed):
        if feed["input_ids"].size > self.tokens:
            raise RuntimeError(ALLOCATION_FAILED)
        self.shapes.append(feed["input_ids"].shape)
        self.threads.add(threading.get_ident())
        self.feed = feed
        return [self.distort(self.session.run(outputs, feed)[0])]


@pytest.fixture
def card(monkeypatch, one_card):
    card = Card()
    monkeypatch.setattr(network, "open_session", card.open)
    monkeypatch.setattr(network, "require_gpu", devices.card_name)
    monkeypatch.setattr(network, "GPU_BUDGET", 1024)
    monkeypatch.setattr(network, "QUEUED", 2)
    return card


def results(model, rows=ROWS):
    return np.concatenate([found for _, found in sorted(model.run(enumerate(map(Row, rows))))])


def as_large(folder):
    return replace(folder, settings={**folder.settings, "parameters": 85_000_000})


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_the_gpu_graph_is_float16_with_fused_attention(exported, name):
    graph = onnx.load(exported[name].path / HALF).graph
    operators = [node.op_type for node in graph.node]
    assert operators.count("Attention") == 2
    assert "Softmax" not in operators
    half = {w.name for w in graph.initializer if w.data_type == onnx.TensorProto.FLOAT16}
    assert len(graph.initializer) - len(half) == 4  # two indexes, and the head's weights and bias


@pytest.mark.parametrize(
    ("name", "graph"), [("bert", HALF), ("roberta", HALF), ("distilbert", FULL)]
)
def test_padded_batches_on_the_card_agree_with_the_cpu(exported, card, name, graph):
    expected = results(Network(exported[name], "cpu", 1))
    model = Network(exported[name], "cuda", 1)
    assert card.opened[-1] == (graph, "cuda:0")
    assert np.abs(results(model) - expected).max() < 0.03


def test_a_row_meets_one_batch_shape_whatever_comes_with_it(exported, card):
    model = Network(exported["bert"], "cuda", 1)
    results(model)
    results(model, ROWS[:1])
    assert set(card.shapes) == {(64, 16), (32, 32), (21, 48), (16, 64)}


def test_padding_is_described_as_onnx_runtime_documents(exported, card):
    results(Network(exported["bert"], "cuda", 1), [[5] * 60, [5] * 50])
    starts = list(range(0, 17 * 64, 64))
    assert card.feed["lengths_and_starts"].tolist() == [60, 50, *[1] * 14, *starts, *starts]


def test_workers_share_one_copy_on_the_card(exported, card):
    model = Network(exported["bert"], "cuda", 1)
    card.threads.clear()
    with ThreadPoolExecutor(4) as workers:
        first, *others = workers.map(lambda _: results(model), range(4))
    assert all((first == other).all() for other in others)
    assert len(card.opened) == len(card.threads) == 1


def test_on_the_cpu_one_caller_uses_every_thread_and_many_use_no_more(exported, card):
    model = Network(exported["bert"], "cpu", 2)
    card.threads.clear()
    both_busy = threading.Barrier(2, timeout=60)
    card.distort = lambda logits: (both_busy.wait(), logits)[1]
    results(model, [[5] * 3, [5] * 4])
    card.distort = lambda logits: logits
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda _: results(model), range(4)))
    assert len(card.threads) == 2


def test_batches_shrink_when_the_card_runs_out_of_memory(exported, card):
    model = Network(exported["bert"], "cuda", 1)
    expected = results(model)
    card.tokens = 200
    assert np.allclose(results(model), expected, atol=1e-3)
    assert 64 <= model.budget <= 256
    card.tokens = 10
    with pytest.raises(HebspaceError, match=r"Failed to allocate.*--device cpu"):
        results(model)


def test_a_card_that_computes_wrongly_is_refused(exported, card):
    model = Network(exported["bert"], "cuda", 1)
    card.distort = lambda logits: logits * np.inf
    with pytest.raises(HebspaceError, match="overflowed"):
        results(model)
    card.distort = np.negative
    with pytest.raises(HebspaceError, match="differs from torch"):
        Network(exported["bert"], "cuda", 1)


def test_a_card_that_overflows_in_float16_runs_float32(exported, card, caplog):
    card.distort = lambda logits: logits * (np.inf if card.opened[-1][0] == HALF else 1)
    model = open_network(exported["bert"], "cuda", 1)
    assert (model.device, model.graph) == ("cuda:0", FULL)
    assert "runs in float32" in caplog.text


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_run_a_model_that_its_parent_ran(exported):
    model = Network(exported["bert"], "cpu", 2)
    expected = results(model)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(int((results(model) != expected).any()))
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_auto_gives_the_card_only_a_large_model_and_says_which(exported, card, caplog):
    caplog.set_level(logging.INFO, "hebspace_cli")
    assert open_network(exported["bert"], "auto", 1).device == "cpu"
    assert open_network(as_large(exported["bert"]), "auto", 1).device == "cuda:0"
    assert "on the CPU" in caplog.messages[0]
    assert "on cuda:0 (Test Card)" in caplog.messages[1]


@without_gpu
def test_auto_says_why_it_stays_on_the_cpu_and_cuda_fails(exported, caplog):
    caplog.set_level(logging.INFO, "hebspace_cli")
    assert open_network(as_large(exported["bert"]), "auto", 1).device == "cpu"
    assert "on the CPU: " in caplog.text
    with pytest.raises(HebspaceError, match="GPU"):
        open_network(exported["bert"], "cuda", 1)


@without_gpu
@cuda_wheel
def test_cuda_that_is_listed_but_cannot_start_fails_and_prints_nothing(exported, one_card, capfd):
    with pytest.raises(HebspaceError, match=r'Test Card: CUDA.*pip install "\.\[gpu\]"'):
        session.open_session(exported["bert"].path / FULL, device="cuda")
    assert capfd.readouterr() == ("", "")


@cuda_wheel
@pytest.mark.parametrize(("version", "strict"), [("1.26.0", True), ("1.32.0", False)])
def test_libraries_are_preloaded_and_fallback_is_off(
    one_card, monkeypatch, tmp_path, version, strict
):
    monkeypatch.setattr(runtime, "__version__", version)
    calls = []

    def open_on_cuda(path, options, **settings):
        calls.append(settings)
        return SimpleNamespace(get_providers=lambda: [session.CUDA, session.CPU])

    monkeypatch.setattr(runtime, "preload_dlls", lambda: calls.append("preload"))
    monkeypatch.setattr(runtime, "InferenceSession", open_on_cuda)
    monkeypatch.setattr(devices, "driver", lambda: devices.Driver(13, ("First", "Second")))
    session.open_session(tmp_path, device="cuda:1")
    assert calls[0] == "preload"
    assert calls[1]["enable_fallback"] is False
    assert calls[1]["providers"][0][1]["device_id"] == 1
    assert ("enable_skip_layer_norm_strict_mode" in calls[1]["providers"][0][1]) == strict


def test_an_overwritten_gpu_wheel_is_named_with_its_remedy(one_card, monkeypatch, tmp_path):
    monkeypatch.setattr(runtime, "get_available_providers", lambda: [session.CPU])
    with pytest.raises(HebspaceError, match="pip uninstall -y onnxruntime onnxruntime-gpu"):
        session.open_session(tmp_path, device="cuda")


@cuda_wheel
@pytest.mark.parametrize(
    ("status", "version", "index", "message"),
    [
        (0, 13000, 2, "no GPU 2: CUDA sees 2"),
        (100, 13000, 0, "no GPU 0: CUDA sees 0"),
        (803, 13000, 0, "CUDA error 803"),
        (0, 11080, 1, "Card 1: its driver runs CUDA 11"),
    ],
)
def test_what_the_driver_says_is_passed_on(monkeypatch, status, version, index, message):
    def put(pointer, value):
        pointer._obj.value = value
        return 0

    library = SimpleNamespace(
        cuInit=lambda _flags: status,
        cuDeviceGetCount=lambda count: put(count, 2),
        cuDriverGetVersion=lambda found: put(found, version),
        cuDeviceGet=put,
        cuDeviceGetName=lambda name, _size, card: setattr(name, "value", b"Card %d" % card.value),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda _name: library)
    monkeypatch.setattr(devices, "driver", devices.driver.__wrapped__)
    with pytest.raises(HebspaceError, match=message):
        session.require_gpu(index)


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cuda:x", "CPU", ""])
def test_an_unknown_device_is_refused(invoke, device):
    assert "use auto, cpu, cuda or cuda:N" in invoke("bench", "--device", device, ok=False).stderr


@without_gpu
@pytest.mark.parametrize("arguments", [["bench", "--gpu"], ["fix", "--device", "cuda"]])
def test_commands_that_ask_for_a_gpu_fail_without_one(hebspace, arguments):
    done = hebspace(*arguments, stdin="שלוםעולם\n".encode(), ok=False)
    assert done.stdout == b""
    assert "GPU" in done.stderr.splitlines()[-1]


def test_threads_are_set_and_not_left_to_onnx_runtime(exported):
    options = session.open_session(exported["bert"].path / FULL, threads=3).get_session_options()
    assert (options.intra_op_num_threads, options.inter_op_num_threads) == (3, 1)


def test_telemetry_is_off_before_onnx_runtime_loads():
    script = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
from hebspace_cli.runtime.session import import_runtime
import_runtime()
"""
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).split() == [
        b"1"
    ]
