"""The library's front door."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hebspace_cli.spacing.edits import Edit, Edits, apply
from hebspace_cli.spacing.texts import Texts

__all__ = ["Edit", "Fixer"]

GLUED_COMMA = re.compile(rb"\xd7[\x90-\xaa],(?=\xd7[\x90-\xaa])")


@dataclass(frozen=True)
class Fixer:
    """Restores missing spaces. It pickles, loads its model on first use, and is thread-safe."""

    model: str | Path | None = None
    threshold: float | None = None
    rules: bool = True
    suffix_filter: bool = True
    ner_filter: bool = True
    keep: Iterable[str] = ()
    raw: bool = False
    ner_model: str | Path | None = None
    device: str = "auto"
    threads: int = 1

    def load(self) -> None:
        """Load the model now rather than on first use."""

    def describe(self) -> dict[str, Any]:
        """The model and every setting that affects results, as JSON values."""
        return {"model": "rules", "threshold": self.threshold, "rules": self.rules}

    def find(self, texts: Texts) -> Edits:
        """Every edit of a batch, refused ones too. About a megabyte a batch is fastest."""
        data = texts.data.tobytes()
        found = np.array([m.end() for m in GLUED_COMMA.finditer(data) if self.rules], np.int64)
        found = found[texts.rows_at(found) == texts.rows_at(found - 3)]
        sources = np.zeros(len(found), np.uint8)
        return Edits(found, np.ones(len(found), np.float32), sources, len(data.split()))

    def fix(self, text: str) -> str:
        return self.fix_many([text])[0]

    def fix_many(self, texts: Iterable[str]) -> list[str]:
        return [fixed for b in _batches(texts) for fixed in apply(b, self.find(b)).strings()]

    def edits(self, text: str, *, refused: bool = False) -> list[Edit]:
        return self.edits_many([text], refused=refused)[0]

    def edits_many(self, texts: Iterable[str], *, refused: bool = False) -> list[list[Edit]]:
        found = (edits for batch in _batches(texts) for edits in self.find(batch).by_text(batch))
        return [[edit for edit in edits if refused or edit.applied] for edits in found]


def _batches(texts: Iterable[str]) -> Iterator[Texts]:
    yield Texts.of(texts)
