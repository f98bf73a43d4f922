"""hebspace as a step of a datatrove pipeline."""

from collections.abc import Iterable, Iterator

from hebspace_cli.columns.strings import BATCH_CHARACTERS, changed
from hebspace_cli.errors import require_extra
from hebspace_cli.fixer import Fixer
from hebspace_cli.text.batch import Texts

require_extra("datatrove", "datatrove")

from datatrove.data import Document  # noqa: E402
from datatrove.pipeline.base import PipelineStep  # noqa: E402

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
        strings = [document.text for document in documents]
        texts = Texts.of(strings)
        edits = self.fixer.find(texts)
        fixed = changed(strings, texts, edits)
        for index, text in fixed.items():
            documents[index].text = text
        counts = {"total": len(documents), "changed": len(fixed), "spaces": len(edits.insertions)}
        if self.fixer.tidy:
            counts["removed"] = int((edits.applied & edits.removes).sum())
        for name, count in counts.items():
            self.stat_update(name, value=count, unit="batch")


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
