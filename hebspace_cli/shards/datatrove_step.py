"""hebspace as a step of a datatrove pipeline."""

from collections.abc import Iterable, Iterator

import numpy as np

from hebspace_cli.edits import apply
from hebspace_cli.errors import require_extra
from hebspace_cli.fixer import Fixer
from hebspace_cli.shards.formats.batches import BATCH_BYTES
from hebspace_cli.text.batch import Texts

require_extra("datatrove", "datatrove")

from datatrove.data import Document  # noqa: E402
from datatrove.pipeline.base import PipelineStep  # noqa: E402

BATCH_CHARACTERS = BATCH_BYTES // 2
MOST_DOCUMENTS = 4096  # to a batch: a document may carry far more than its text


class FixSpaces(PipelineStep):
    """Restores missing spaces in each document's text, many documents at a time."""

    type = "✂️ - FORMAT"
    name = "hebspace"

    def __init__(self, fixer: Fixer | None = None) -> None:
        super().__init__()
        self.fixer = fixer or Fixer()

    def run(
        self, data: Iterable[Document], rank: int = 0, world_size: int = 1
    ) -> Iterator[Document]:
        for documents in _batches(data):
            with self.track_time("batch"):
                self._fix(documents)
            yield from documents

    def _fix(self, documents: list[Document]) -> None:
        texts = Texts.of(document.text for document in documents)
        edits = self.fixer.find(texts)
        fixed = apply(texts, edits)
        changed = np.unique(texts.rows_at(edits.insertions)).tolist()
        offsets = fixed.offsets.tolist()
        for index in changed:
            documents[index].text = fixed.decode(offsets[index], offsets[index + 1])
        self.stat_update("total", value=len(documents), unit="batch")
        self.stat_update("changed", value=len(changed), unit="batch")
        self.stat_update("spaces", value=len(edits.insertions), unit="batch")


def _batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch, characters = [], 0
    for document in documents:
        batch.append(document)
        characters += len(document.text)
        if characters >= BATCH_CHARACTERS or len(batch) == MOST_DOCUMENTS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
