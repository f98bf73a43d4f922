"""The library's front door."""

import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hebspace_cli.edits import Edit, Edits, apply
from hebspace_cli.errors import HebspaceError
from hebspace_cli.runtime.devices import gpu_index
from hebspace_cli.runtime.folder import ModelFolder, open_folder
from hebspace_cli.runtime.hub import JUDGE, NER, PAPER_THRESHOLD, resolve_model
from hebspace_cli.runtime.locks import loading
from hebspace_cli.spacing.bundled.scorer import load_scorer
from hebspace_cli.spacing.filters import Filters, KeepList
from hebspace_cli.spacing.guards import Guards
from hebspace_cli.spacing.pipeline import Pipeline
from hebspace_cli.spacing.rules import Rules
from hebspace_cli.spacing.scorers import open_scorer
from hebspace_cli.text.batch import Texts

__all__ = ["Edit", "Fixer"]

BATCH_CHARACTERS = 500_000
LARGEST_BATCH = 1 << 30  # bytes; positions are 32-bit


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
    skip_rules: Collection[str] = ()
    protect: Collection[str] = ()
    tidy: bool = False
    judge: str | Path | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise HebspaceError(f"threshold {self.threshold}: give a number from 0 to 1")
        for name in ("keep", "skip_rules", "protect"):
            strings = _not_one_string(getattr(self, name), name)
            object.__setattr__(self, name, tuple(sorted(set(strings))))
        self._rules_and_guards()  # a wrong name or pattern should not wait for the first text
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
            with loading:
                if "_pipeline" not in vars(self):
                    vars(self)["_pipeline"] = self._assemble()
        return vars(self)["_pipeline"]

    def describe(self) -> dict[str, Any]:
        """The model and every setting that affects results, as JSON values."""
        folder = resolve_model(self.model)
        hub = folder.kind == "hub"
        kept = "\n".join(self.keep).encode("utf-8", "surrogatepass")
        return {
            "model": _identity(folder),
            "screen": _identity(open_folder(None)) if hub else None,
            # A GPU runs a hub model in float16; which card it is changes nothing.
            "device": self.load().scorer.device.partition(":")[0],
            "threshold": self._threshold(folder),
            "rules": self.rules,
            "suffix_filter": self.suffix_filter,
            "ner_filter": self.ner_filter,
            "ner_model": _identity(resolve_model(self.ner_model, NER)) if self.ner_model else None,
            "keep": f"{len(self.keep)} words ({zlib.crc32(kept):08x})" if self.keep else None,
            "raw": self.raw,
            "skip_rules": list(self.skip_rules),
            "protect": list(self.protect),
            "tidy": self.tidy,
            "judge": _identity(resolve_model(self.judge, JUDGE)) if self.judge else None,
        }

    def _threshold(self, folder: ModelFolder) -> float:
        default = PAPER_THRESHOLD if self.raw else folder.threshold
        return default if self.threshold is None else self.threshold

    def _assemble(self) -> Pipeline:
        folder = resolve_model(self.model)
        if self.raw and folder.kind != "hub":
            raise HebspaceError(f"{folder.name} cannot run raw; name a hub model with --model")
        others = (self.keep, self.ner_model, self.skip_rules, self.protect, self.tidy, self.judge)
        if self.raw and any(others):
            raise HebspaceError(
                "--raw runs no filter, rule or guard; leave out --raw, or "
                "--keep, --ner-model, --skip-rule, --protect, --tidy and --judge"
            )
        rules, guards = (None, None) if self.raw else self._rules_and_guards()
        lexical = open_folder(None) if folder.kind == "hub" else folder
        bundled = load_scorer(lexical, self.device if lexical is folder else "cpu")
        return Pipeline(
            bundled.lexicon,
            rules,
            open_scorer(
                folder,
                bundled,
                raw=self.raw,
                judge=self.judge,
                device=self.device,
                threads=self.threads,
            ),
            self._threshold(folder),
            self._filters(lexical),
            guards,
        )

    def _rules_and_guards(self) -> tuple[Rules, Guards]:
        return Rules.of(self.rules, self.skip_rules, self.tidy), Guards.of(self.protect)

    def _filters(self, lexical: ModelFolder) -> Filters:
        inside_entity = None
        if self.ner_model and self.ner_filter:
            from hebspace_cli.spacing.hub.ner import HubNer

            inside_entity = HubNer(self.ner_model, self.device, self.threads).inside_entity
        return Filters(
            lexical.setting("suffix_penalty") * (self.suffix_filter and not self.raw),
            lexical.setting("name_penalty") * (self.ner_filter and not self.raw),
            KeepList.of(self.keep),
            inside_entity,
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
