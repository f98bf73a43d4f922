"""Loading Transformers models and tokenizers, by hub id or from a folder."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedTokenizerFast
from transformers.utils import cached_file

from hebspace_cli.errors import HebspaceError, first_line

IGNORED = -100  # the label that the loss skips
ENCODER = "an encoder"


@contextmanager
def explaining(name: str, kind: str = ENCODER) -> Iterator[None]:
    """Our one line in place of Transformers' reports, progress bars and many kinds of error."""
    settings = transformers.logging
    verbosity, bars = settings.get_verbosity(), settings.is_progress_bar_enabled()
    settings.set_verbosity_error()
    if Path(name).is_dir():
        settings.disable_progress_bar()  # a download keeps its bar
    try:
        yield
    except torch.OutOfMemoryError:
        raise HebspaceError(f"{name}: too big for the GPU; use the CPU or a server") from None
    except Exception as error:  # each file's reader has its own classes, `Exception` among them
        if "trust_remote_code" in str(error):
            problem = "needs its own code, which hebspace never runs; give another model"
        else:
            problem = f"cannot load it ({first_line(error)}); give the hub id or folder of {kind}"
        raise HebspaceError(f"{name}: {problem}") from None
    finally:
        settings.set_verbosity(verbosity)
        if bars:
            settings.enable_progress_bar()


def load(loader: Any, name: str, kind: str = ENCODER, **options: Any) -> Any:
    """`loader.from_pretrained`, without any code that comes with the model."""
    with explaining(name, kind):
        return loader.from_pretrained(name, trust_remote_code=False, **options)


def load_trained(head: Any, name: str, kind: str, **options: Any) -> Any:
    """A whole model. Transformers fills in missing weights at random, which gives noise."""
    model, report = load(head, name, f"a {kind}", output_loading_info=True, **options)
    if missing := report["missing_keys"]:
        raise HebspaceError(
            f"{name}: not a trained {kind}, as it has no {min(missing)}; "
            "fine-tune it first, or give another model"
        )
    return model


@dataclass(frozen=True)
class Encoder:
    name: str
    version: str  # the hub commit, or a digest of the folder
    config: Any
    tokenizer: Any
    positions: int  # the most tokens that it takes, special ones included

    def model(self, head: Any, labels: Iterable[str]) -> Any:
        """The encoder under a new `head`, such as `AutoModelForTokenClassification`."""
        names = dict(enumerate(labels))
        model = load(
            head,
            self.name,
            id2label=names,
            label2id={label: number for number, label in names.items()},
            ignore_mismatched_sizes=True,  # the old head, if it has one
            dtype=torch.float32,
        )
        # Older encoders call LayerNorm's weights gamma and beta. Checkpoints would be saved under
        # those names, which Trainer then skips when it resumes or goes back to the best epoch.
        model._weight_conversions = []
        return model


def open_encoder(name: str) -> Encoder:
    """Read an encoder's configuration and tokenizer, and not yet its weights."""
    config, tokenizer = load(AutoConfig, name), load(AutoTokenizer, name)
    with explaining(name):
        tokenizer = _as_stored(tokenizer, name)
        folder = Path(cached_file(name, "config.json")).parent
        positions = getattr(config, "max_position_embeddings", 512) - _first_position(config)
    version = digest(_model_files(folder)) if Path(name).is_dir() else folder.name
    tokenizer.model_max_length = positions
    return Encoder(name, version, config, tokenizer, positions)


def digest(files: Iterable[Path]) -> str:
    combined = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            combined.update(hashlib.file_digest(file, "sha256").digest())
    return combined.hexdigest()[:16]


def _model_files(folder: Path) -> list[Path]:
    patterns = ("config.json", "tokenizer.json", "vocab.*", "*.safetensors", "pytorch_model*")
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def _first_position(config: Any) -> int:
    """RoBERTa, CamemBERT and their kin number their positions from after the padding id."""
    with torch.device("meta"):
        model = AutoModel.from_config(config, trust_remote_code=False)
    table = dict(model.named_modules()).get("embeddings.position_embeddings")
    padding = getattr(table, "padding_idx", None)
    return 0 if padding is None else padding + 1


def _as_stored(tokenizer: Any, name: str) -> Any:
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
