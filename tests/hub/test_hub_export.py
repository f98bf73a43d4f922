import json
import os
import shutil

import pytest
import torch
from tiny_hub_models import dicta_tokenizer, save_model, word_tokenizer

from hebspace_cli import HebspaceError
from hebspace_cli.fixer import resolve_model
from hebspace_cli.runtime.folder import open_folder
from hebspace_cli.runtime.network import FULL, HALF
from hebspace_cli.runtime.session import open_session
from hebspace_cli.spacing.hub.scorer import GapModel
from hebspace_cli.training.export import hub as export_hub
from hebspace_cli.training.export.tracing import export_onnx


def refusal(invoke, source, tmp_path, *options):
    message = invoke("export", source, "-o", tmp_path / "out" / "model", *options, ok=False).stderr
    assert message.count("\n") == 1
    assert not list((tmp_path / "out").glob("*"))
    return message


def edit_json(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def test_export_writes_a_cautious_model_folder_with_no_local_paths(invoke, sources, tmp_path):
    invoke("export", sources["ayin"], "-o", tmp_path / "model")
    folder = open_folder(tmp_path / "model")
    assert (folder.name, folder.kind, folder.threshold) == ("ayin", "hub", 0.98)
    assert {path.name for path in folder.path.iterdir()} == {"model.json", *folder.checksums}
    root = os.fsencode(tmp_path.parent)
    assert not any(root in path.read_bytes() for path in folder.path.iterdir())


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        ({"tokenizer_and_special": word_tokenizer()}, "not a character-level"),
        ({"tokenizer_and_special": dicta_tokenizer(), "labels": 5}, "has 5 labels"),
        ({"tokenizer_and_special": dicta_tokenizer(), "head": False}, "not a trained token"),
    ],
)
def test_the_wrong_kind_of_model_is_refused_with_the_reason(invoke, tmp_path, build, reason):
    assert reason in refusal(invoke, save_model(tmp_path / "source", **build), tmp_path)


def test_a_space_model_is_not_an_ner_model_nor_the_reverse(invoke, sources, exported, tmp_path):
    assert "not an NER model" in refusal(invoke, sources["ayin"], tmp_path, "--ner")
    with pytest.raises(HebspaceError, match="give it as --ner-model"):
        resolve_model(exported["ner"].path)
    with pytest.raises(HebspaceError, match="give it as --model"):
        resolve_model(exported["ayin"].path, "ner")


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_a_damaged_source_is_refused(invoke, sources, tmp_path, file, damage):
    source = shutil.copytree(sources["ayin"], tmp_path / "source")
    if damage == "cut":
        os.truncate(source / file, 100)
    else:
        (source / file).unlink()
    assert str(source) in refusal(invoke, source, tmp_path)


@pytest.mark.parametrize("part", ["model", "tokenizer"])
def test_code_that_comes_with_a_model_never_runs(sources, tmp_path, monkeypatch, part):
    source = shutil.copytree(sources["ayin"], tmp_path / "source")
    (source / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    if part == "model":
        edit_json(source / "config.json", model_type="own", auto_map={"AutoConfig": "own.Config"})
    else:
        # A model type with no tokenizer of its own, for which Transformers would ask.
        edit_json(source / "config.json", model_type="vit")
        own = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", "own.Own"]}}
        edit_json(source / "tokenizer_config.json", **own)
    asked = []
    monkeypatch.setattr("builtins.input", lambda prompt: asked.append(prompt) or "y")
    with pytest.raises(HebspaceError, match="code"):
        resolve_model(source)
    assert not asked
    assert not (tmp_path / "ran").exists()


def test_export_overwrites_nothing(invoke, sources, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for output in (tmp_path, tmp_path / "notes.txt"):
        assert "already exists" in invoke("export", sources["ayin"], "-o", output, ok=False).stderr
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_graph_that_disagrees_with_torch_is_not_published(invoke, sources, tmp_path, monkeypatch):
    other, _ = export_hub.load_classifier(str(sources["ayin"]))
    build = export_hub.bert_graph
    monkeypatch.setattr(export_hub, "bert_graph", lambda *_, half: build(other, half=half))
    assert "differs from torch" in refusal(invoke, sources["bert"], tmp_path)


def test_a_model_too_large_for_float16_keeps_float32_alone(sources, tmp_path):
    source = shutil.copytree(sources["bert"], tmp_path / "source")
    model, _ = export_hub.load_classifier(str(source))
    model.get_input_embeddings().weight.data *= 1e6
    model.save_pretrained(source)
    folder = resolve_model(source)
    assert FULL in folder.checksums
    assert HALF not in folder.checksums


def test_a_source_is_exported_once_and_again_when_it_changes(sources, tmp_path, model_cache):
    source = shutil.copytree(sources["ayin"], tmp_path / "source")
    first = resolve_model(source)
    written = (first.path / FULL).stat().st_mtime_ns
    assert resolve_model(str(source)) == first
    assert (first.path / FULL).stat().st_mtime_ns == written
    shutil.copy(sources["bert"] / "model.safetensors", source)
    assert resolve_model(source).fingerprint != first.fingerprint
    assert len(list(model_cache.iterdir())) == 2


def test_two_exports_to_one_cache_leave_one_whole_model(sources, tmp_path):
    with export_hub.staged(tmp_path / "model") as slower:
        export_hub.write_hub_model(str(sources["ayin"]), slower)
        faster = export_hub.export_hub(str(sources["ayin"]), tmp_path / "model")
    assert list(tmp_path.iterdir()) == [faster.path]
    assert GapModel(faster, "cpu").device == "cpu"


@pytest.mark.parametrize("file", [FULL, f"{FULL}.data", "tokenizer.json", "probe.json"])
def test_a_damaged_export_is_refused(exported, tmp_path, file):
    folder = shutil.copytree(exported["ayin"].path, tmp_path / "model")
    with (folder / file).open("r+b") as damaged:
        damaged.seek(200)
        damaged.write(b"\xff\xff")
    with pytest.raises(HebspaceError, match=f"{file}: missing or damaged"):
        GapModel(resolve_model(folder), "cpu")


@pytest.mark.parametrize("name", ["./no-such-folder", "/no/such/folder", "a/b/c", "two words"])
def test_a_path_that_is_no_model_is_not_looked_up(name):
    with pytest.raises(HebspaceError, match="not a model"):
        resolve_model(name)


class Drifting(torch.nn.Linear):
    """Answers differently once it has been traced."""

    def forward(self, values):
        return super().forward(values) + (0 if torch.compiler.is_exporting() else 1)


def test_any_module_exports_unless_it_disagrees_with_torch(tmp_path):
    inputs = {"values": torch.randn(3, 4)}
    export_onnx(torch.nn.Linear(4, 2), inputs, tmp_path / "good.onnx")
    with pytest.raises(HebspaceError, match="disagree"):
        export_onnx(Drifting(4, 2), inputs, tmp_path / "bad.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["good.onnx"]
    assert b".py" not in (tmp_path / "good.onnx").read_bytes()


class Pooling(torch.nn.Linear):
    def forward(self, items, whole):
        return super().forward(items + whole[:, None])


def test_only_ragged_inputs_take_any_second_size(tmp_path):
    inputs = {"items": torch.randn(2, 3, 4), "whole": torch.randn(2, 4)}
    export_onnx(Pooling(4, 2), inputs, tmp_path / "model.onnx", ragged=["items"])
    session = open_session(tmp_path / "model.onnx")
    assert [each.shape for each in session.get_inputs()] == [["batch", "length", 4], ["batch", 4]]
    feed = {"items": torch.randn(5, 1, 4).numpy(), "whole": torch.randn(5, 4).numpy()}
    assert session.run(None, feed)[0].shape == (5, 1, 2)
