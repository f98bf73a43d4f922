"""A hub id or Transformers folder as a model folder of kind "hub"."""

import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from tokenizers import Tokenizer

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.atomic import replacing
from hebspace_cli.runtime.classifier import LONGEST_WINDOW
from hebspace_cli.runtime.folder import MANIFEST, ModelFolder, open_folder, write_manifest
from hebspace_cli.runtime.hub import JUDGE, LAYOUT, NER, SPACES, UNCALIBRATED_THRESHOLD
from hebspace_cli.runtime.network import FULL, HALF, PREDICTED, PROBE, WEIGHTS, Network, Row, feed
from hebspace_cli.runtime.tokenizer import TOKENIZER
from hebspace_cli.training.export.bert import bert_graph, has_bert_layout
from hebspace_cli.training.export.masked_lm import Guesses, load_masked_lm, probe_row
from hebspace_cli.training.export.tracing import trace
from hebspace_cli.training.pretrained import load_trained, open_encoder

# Of unequal lengths, so that the check covers padding.
PROBE_TEXTS = ("דנה נסעה לחיפהברכבת של 8:15… ושָׁכְחָה את התיק 🙂", "בוקרטוב לכולם")
# A tokenizer of characters gives one known token for each character of these.
PLAIN_TEXTS = ("אב גד", "את של הממשלה לא")

log = logging.getLogger(__name__)


class _Logits(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).logits


def export_hub(name: str, folder: Path, task: str = SPACES) -> ModelFolder:
    """Make the new folder `folder`, which appears whole or not at all."""
    with staged(folder) as staging:
        write_hub_model(name, staging, task=task)
    return open_folder(folder)


def write_hub_model(name: str, folder: Path, *, task: str = SPACES) -> ModelFolder:
    """Add the ONNX files, the tokenizer and the manifest to a folder that exists."""
    predicted = None
    if task == JUDGE:
        model, encoder, predicted = load_masked_lm(name)
    else:
        model, encoder = load_classifier(name, task)
    tokenizer = Tokenizer.from_str(encoder.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    rows = [Row(tokenizer.encode(text).ids[: encoder.positions]) for text in PROBE_TEXTS]
    config, padding = model.config, encoder.tokenizer.pad_token_id
    settings = {
        "layout": LAYOUT,
        "task": task,
        "source": encoder.version,
        "positions": min(encoder.positions, LONGEST_WINDOW),
        "padding": padding,
        "parameters": model.base_model.num_parameters(exclude_embeddings=True),
    }
    files = [TOKENIZER, PROBE]
    if predicted:
        settings["mask"] = mask = encoder.tokenizer.mask_token_id
        np.save(folder / PREDICTED, np.array(predicted, np.int32))
        files.append(PREDICTED)
        rows = [probe_row(row.ids, mask, predicted) for row in rows]
        module: Any = Guesses(model, predicted)
    else:
        settings["labels"] = [config.id2label[index] for index in range(config.num_labels)]
        module = _Logits(model)
    _write_probe(module, rows, padding, folder / PROBE)
    graphs: list[str] = []

    def seal() -> ModelFolder:
        return write_manifest(
            folder,
            name=Path(name).resolve().name if Path(name).is_dir() else name,
            kind="hub",
            threshold=UNCALIBRATED_THRESHOLD,
            settings=settings,
            files=[*files, *graphs, *(graph + WEIGHTS for graph in graphs)],
        )

    def add(graph: str, built: Any) -> None:
        _remove_graph(folder, graph)  # ONNX would append to old weights
        onnx.save(built, folder / graph, save_as_external_data=True, location=graph + WEIGHTS)
        (folder / (graph + WEIGHTS)).touch()  # a tiny model may have nothing to put there
        shutil.copymode(folder / graph, folder / (graph + WEIGHTS))
        graphs.append(graph)
        Network(seal(), "cpu", 1, graph)  # loading checks it against torch

    if not has_bert_layout(config):
        # The rows are padded, or the trace might take a short cut for no padding.
        inputs = _inputs(module, rows[1:] * 2, len(rows[1].ids) + 1, padding)
        ragged, longest = ("input_ids", "attention_mask"), settings["positions"]
        add(FULL, trace(module, inputs, outputs=["output"], ragged=ragged, longest=longest))
        return seal()
    add(FULL, bert_graph(model, predicted, half=False))
    try:
        add(HALF, bert_graph(model, predicted, half=True))
    except HebspaceError:
        log.warning("%s loses too much in float16, so a GPU will run it in float32.", name)
        _remove_graph(folder, graphs.pop())
    return seal()


def load_classifier(name: str, task: str = SPACES) -> tuple[Any, Any]:
    """The trained model and its `Encoder`, or the reason why it cannot do `task`."""
    encoder = open_encoder(name)
    labels = list(encoder.config.id2label.values())
    if task == NER and "O" not in labels:
        raise HebspaceError(f"{name}: has no label O, so it is not an NER model; give one that is")
    if task == SPACES:
        require_characters(name, encoder.tokenizer)
        if len(labels) != 2:
            raise HebspaceError(
                f"{name}: has {len(labels)} labels; give a model with two, "
                "the second meaning a space before the character"
            )
    head = transformers.AutoModelForTokenClassification
    return load_trained(head, name, "token classifier", dtype=torch.float32).eval(), encoder


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A temporary folder that becomes `folder`, unless another process gets there first."""
    try:
        with replacing(folder.resolve()) as staging:
            staging.mkdir(parents=True)
            yield staging
    except OSError as error:
        if not (folder / MANIFEST).is_file():
            raise HebspaceError(f"{folder}: {error.strerror}; choose another folder") from None


def require_characters(name: str, tokenizer: Any) -> None:
    for text in PLAIN_TEXTS:
        ids = tokenizer(text, add_special_tokens=False)["input_ids"]
        if len(ids) != len(text) or len(set(ids)) != len(set(text)):
            raise HebspaceError(
                f"{name}: not a character-level Hebrew model: {len(text)} letters and spaces "
                f"gave {len(ids)} tokens, {ids.count(tokenizer.unk_token_id)} of them unknown; "
                "give a model with a token for each character"
            )


def _write_probe(module: Any, rows: Sequence[Row], padding: int, path: Path) -> None:
    probe = []
    for row in rows:
        with torch.inference_mode():
            (result,) = module(**_inputs(module, [row], len(row.ids), padding))
        if isinstance(module, Guesses):
            asked = row._asdict()
        else:
            asked, result = {"ids": row.ids}, result.softmax(-1)
        probe.append(asked | {"probabilities": result.double().round(decimals=5).tolist()})
    path.write_text(json.dumps(probe), encoding="utf-8")


def _inputs(module: Any, rows: Sequence[Row], width: int, padding: int) -> dict[str, Any]:
    arrays = feed(rows, width, padding)
    return {name: torch.from_numpy(arrays[name]) for name in signature(module.forward).parameters}


def _remove_graph(folder: Path, graph: str) -> None:
    for file in (graph, graph + WEIGHTS):
        (folder / file).unlink(missing_ok=True)
