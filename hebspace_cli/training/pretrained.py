"""Loading a pretrained encoder and its tokenizer, by hub id or from a folder."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoTokenizer, PreTrainedTokenizerFast
from transformers.utils import cached_file

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.hub import first_line

IGNORED = -100  # the label that the loss skips


@dataclass(frozen=True)
class Encoder:
    name: str
    version: str  # the hub commit, or a digest of the folder
    tokenizer: Any
    positions: int  # the most tokens that it takes, special ones included

    def model(self, head: Any, labels: Iterable[str]) -> Any:
        """The encoder under a new `head`, such as `AutoModelForTokenClassification`."""
        names = dict(enumerate(labels))
        with _loading(self.name):
            model = head.from_pretrained(
                self.name,
                id2label=names,
                label2id={label: number for number, label in names.items()},
                ignore_mismatched_sizes=True,  # the old head, if it has one
                dtype=torch.float32,
                trust_remote_code=False,
            )
        # Older encoders call LayerNorm's weights gamma and beta. Checkpoints would be saved under
        # those names, which Trainer then skips when it resumes or goes back to the best epoch.
        model._weight_conversions = []
        return model


def open_encoder(name: str) -> Encoder:
    with _loading(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        tokenizer = _load_tokenizer(name)
        folder = Path(cached_file(name, "config.json")).parent
    # RoBERTa and its kin number their positions from after the padding id.
    unused = config.pad_token_id + 1 if "roberta" in config.model_type else 0
    version = digest(_model_files(folder)) if Path(name).is_dir() else folder.name
    tokenizer.model_max_length = getattr(config, "max_position_embeddings", 512) - unused
    return Encoder(name, version, tokenizer, tokenizer.model_max_length)


def digest(files: Iterable[Path]) -> str:
    combined = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            combined.update(hashlib.file_digest(file, "sha256").digest())
    return combined.hexdigest()[:16]


def _model_files(folder: Path) -> list[Path]:
    patterns = ("config.json", "tokenizer.json", "vocab.*", "*.safetensors", "pytorch_model*")
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def _load_tokenizer(name: str) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # AutoTokenizer rebuilds the pipeline from the class that the config names. For DictaBERT-char
    # that is BertTokenizer, and every word silently becomes [UNK]. So the file has the last word.
    file = cached_file(name, "tokenizer.json", _raise_exceptions_for_missing_entries=False)
    if file:
        tokenizer = PreTrainedTokenizerFast(tokenizer_file=file, **tokenizer.special_tokens_map)
    if not tokenizer.is_fast:
        raise ValueError("its tokenizer gives no character offsets")
    if len(tokenizer) <= len(tokenizer.all_special_ids) or tokenizer.pad_token is None:
        raise ValueError("it has no tokenizer with a vocabulary and a padding token")
    return tokenizer


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise HebspaceError(
            f"{name}: cannot load it ({first_line(error)}); give the hub id or folder of an encoder"
        ) from None
