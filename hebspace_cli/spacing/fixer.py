"""The library's front door."""

import threading
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.devices import gpu_index
from hebspace_cli.runtime.folder import ModelFolder, open_folder
from hebspace_cli.runtime.hub import NER, PAPER_THRESHOLD, resolve_model
from hebspace_cli.spacing.edits import Edit, Edits, apply
from hebspace_cli.spacing.filters import KeepList
from hebspace_cli.spacing.lexicon_scorer import load_scorer
from hebspace_cli.spacing.pipeline import Pipeline
from hebspace_cli.spacing.texts import Texts

__all__ = ["Edit", "Fixer"]

BATCH_CHARACTERS = 500_000
LARGEST_BATCH = 1 << 30  # bytes; positions are 32-bit
_loading = threading.Lock()


@dataclass(frozen=True)
class Fixer:
    """Restores missing spaces. It pickles, loads its model on first use, and is thread-safe."""

    model: str | Path | None = None
    threshold: float | None = None
    rules: bool = True
    suffix_filter: bool = True
    ner_filter: bool = True
    keep: Collection[str] = ()
    raw: bool = False
    ner_model: str | Path | None = None
    device: str = "auto"
    threads: int = 1

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise HebspaceError(f"threshold {self.threshold}: give a number from 0 to 1")
        object.__setattr__(self, "keep", tuple(sorted(set(_not_one_string(self.keep, "keep")))))
        gpu_index(self.device)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def fix(self, text: str) -> str:
        """`text` with its missing spaces."""
        return self.fix_many([text])[0]

    def fix_many(self, texts: Iterable[str]) -> list[str]:
        """The same as `fix` on each text, and much faster for short ones."""
        return [fixed for b in _batches(texts) for fixed in apply(b, self.find(b)).strings()]

    def edits(self, text: str, *, refused: bool = False) -> list[Edit]:
        """Where `fix` puts spaces; with `refused`, also where a filter kept it from doing so."""
        return self.edits_many([text], refused=refused)[0]

    def edits_many(self, texts: Iterable[str], *, refused: bool = False) -> list[list[Edit]]:
        found = (edits for batch in _batches(texts) for edits in self.find(batch).by_text(batch))
        return [[edit for edit in edits if refused or edit.applied] for edits in found]

    def find(self, texts: Texts) -> Edits:
        """Every edit of a batch, refused ones too. About a megabyte a batch is fastest."""
        if len(texts.data) > LARGEST_BATCH:
            raise HebspaceError("a text is larger than 1 GiB; cut it into smaller ones")
        return self.load().find(texts)

    def load(self) -> Pipeline:
        """Load the model now rather than on first use."""
        if "_pipeline" not in vars(self):
            with _loading:
                if "_pipeline" not in vars(self):
                    vars(self)["_pipeline"] = self._assemble()
        return vars(self)["_pipeline"]

    def describe(self) -> dict[str, Any]:
        """The model and every setting that affects results, as JSON values."""
        folder = resolve_model(self.model)
        hub = self.load().hub if folder.kind == "hub" else None
        kept = "\n".join(self.keep).encode("utf-8", "surrogatepass")
        return {
            "model": _identity(folder),
            "screen": _identity(open_folder(None)) if hub else None,
            # A GPU runs a hub model in float16; which card it is changes nothing.
            "device": (hub.device if hub else self.device).partition(":")[0].replace("auto", "cpu"),
            "threshold": self._threshold(folder),
            "rules": self.rules,
            "suffix_filter": self.suffix_filter,
            "ner_filter": self.ner_filter,
            "ner_model": _identity(resolve_model(self.ner_model, NER)) if self.ner_model else None,
            "keep": f"{len(self.keep)} words ({zlib.crc32(kept):08x})" if self.keep else None,
            "raw": self.raw,
        }

    def _threshold(self, folder: ModelFolder) -> float:
        default = PAPER_THRESHOLD if self.raw else folder.threshold
        return default if self.threshold is None else self.threshold

    def _assemble(self) -> Pipeline:
        folder = lexical = resolve_model(self.model)
        hub = ner = None
        if self.raw and folder.kind != "hub":
            raise HebspaceError(f"{folder.name} cannot run raw; name a hub model with --model")
        if self.raw and (self.keep or self.ner_model):
            raise HebspaceError("--raw runs no filter; leave out --raw, or --keep and --ner-model")
        if folder.kind == "hub":
            from hebspace_cli.spacing.hub_scorer import HubScorer

            hub, lexical = HubScorer(folder, self.device, self.threads), open_folder(None)
        if self.ner_model and self.ner_filter:
            from hebspace_cli.spacing.hub_ner import HubNer

            ner = HubNer(self.ner_model, self.device, self.threads)
        return Pipeline(
            load_scorer(lexical, "cpu" if hub else self.device),
            self._threshold(folder),
            self.rules,
            lexical.setting("suffix_penalty") * self.suffix_filter,
            lexical.setting("name_penalty") * self.ner_filter,
            KeepList.of(self.keep),
            hub,
            ner,
            self.raw,
        )


def _identity(folder: ModelFolder) -> str:
    return f"{folder.name} ({folder.fingerprint})"


def _not_one_string(strings: Iterable[str], name: str) -> Iterable[str]:
    if isinstance(strings, str):
        raise TypeError(f"{name} takes several strings; put a single one in a list")
    return strings


def _batches(texts: Iterable[str]) -> Iterator[Texts]:
    batch: list[str] = []
    size = 0
    for text in _not_one_string(texts, "texts"):
        if not isinstance(text, str):
            raise TypeError(f"a text must be a str, not {type(text).__name__}")
        batch.append(text)
        size += len(text) + 1
        if size >= BATCH_CHARACTERS:
            yield Texts.of(batch)
            batch, size = [], 0
    if batch:
        yield Texts.of(batch)
