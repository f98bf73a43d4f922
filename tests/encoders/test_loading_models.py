import json
import shutil

import pytest
import torch
import transformers

from hebspace_cli.errors import HebspaceError
from hebspace_cli.llm.decoder import open_decoder
from hebspace_cli.training.pretrained import open_encoder


@pytest.mark.parametrize(
    "kind", ["bert", "electra", "roberta", "xlm-roberta", "camembert", "data2vec-text", "mpnet"]
)
def test_an_encoder_takes_exactly_its_positions(dicta_like, tmp_path, kind):
    folder = shutil.copytree(dicta_like, tmp_path / "model")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 20}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=40, num_hidden_layers=1, num_attention_heads=1, **sizes
    )
    config.save_pretrained(folder)
    positions = open_encoder(str(folder)).positions
    model = transformers.AutoModel.from_config(config)
    assert model(torch.full((1, positions), 7)).last_hidden_state.shape[1] == positions
    with pytest.raises((IndexError, RuntimeError)):
        model(torch.full((1, positions + 1), 7))


@pytest.mark.parametrize("part", ["AutoConfig", "AutoModelForCausalLM", "generate"])
def test_code_that_comes_with_a_model_is_neither_run_nor_offered(
    dicta_like, tmp_path, monkeypatch, part
):
    folder, ran, asked = shutil.copytree(dicta_like, tmp_path / "model"), tmp_path / "ran", []
    (folder / "custom_generate").mkdir()
    for name in ("own.py", "custom_generate/generate.py"):
        (folder / name).write_text(f"open({str(ran)!r}, 'w').close()")
    edits = {
        "AutoConfig": {"model_type": "own", "auto_map": {part: "own.Config"}},
        "AutoModelForCausalLM": {"model_type": "mpnet", "auto_map": {part: "own.Model"}},
        "generate": {},
    }
    for file, more in [("config", edits[part]), ("tokenizer_config", {"eos_token": "[SEP]"})]:
        path = folder / f"{file}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | more))
    monkeypatch.setattr("builtins.input", lambda question: asked.append(question) or "n")
    if part == "generate":
        assert open_decoder(str(folder)).load_model(bf16=False).can_generate()
    else:
        with pytest.raises(HebspaceError, match="needs its own code"):
            open_decoder(str(folder)).load_model(bf16=False)
    assert not asked and not ran.exists()
