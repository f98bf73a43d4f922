"""One pass over the corpus: shuffle its documents, learn a vocabulary, and pack the tokens.

Everything lies on disk as Arrow files and is memory-mapped. Unlike a shuffle buffer over a live
stream, that mixes the sources fully, and lets a run resume without tokenizing its past again.
"""

import logging
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from hebspace_cli.errors import HebspaceError
from hebspace_cli.training.pretraining.documents import Corpus
from hebspace_cli.training.pretraining.recipes import Recipe
from hebspace_cli.training.pretraining.vocabulary import train_tokenizer

MOST_HELD_OUT = 1000  # documents, and then sequences
DOCUMENTS_PER_BATCH = 100
log = logging.getLogger(__name__)


def prepare(corpus: Corpus, recipe: Recipe, folder: Path) -> None:
    """Write the tokenizer and the sequences to `folder`, unless they are there already."""
    if (folder / "train.arrow").is_file():
        return
    shutil.rmtree(folder, ignore_errors=True)
    if not sys.stderr.isatty():
        datasets.disable_progress_bars()

    log.info("Reading the corpus")
    documents = _to_arrow(corpus, folder / "text").shuffle(recipe.seed)
    if len(documents) < 2:
        raise HebspaceError("one document is too little to pretrain on; give more text")
    held_out = min(MOST_HELD_OUT, max(1, len(documents) // 100))
    # The training file comes last, since it marks the folder as complete.
    splits = {"validation": documents.take(held_out), "train": documents.skip(held_out)}

    log.info("Learning the vocabulary")
    tokenizer = train_tokenizer((row["text"] for row in splits["train"]), recipe)
    tokenizer.save_pretrained(folder)

    log.info("Tokenizing %s documents", f"{len(documents):,}")
    token = datasets.Value("uint16" if len(tokenizer) <= 1 << 16 else "int32")
    for name, split in splits.items():
        split.map(
            lambda texts: {"input_ids": pack(texts, tokenizer, recipe.max_length)},
            input_columns="text",
            remove_columns="text",
            batched=True,
            batch_size=DOCUMENTS_PER_BATCH,
            features=datasets.Features(input_ids=datasets.List(token)),
            cache_file_name=str(folder / f"{name}.arrow"),
            new_fingerprint=name,
            desc=name,
        )
    shutil.rmtree(folder / "text", ignore_errors=True)


def load_sequences(folder: Path) -> tuple[datasets.Dataset, datasets.Dataset]:
    """The training and the validation sequences."""
    train = datasets.Dataset.from_file(str(folder / "train.arrow"))
    validation = datasets.Dataset.from_file(str(folder / "validation.arrow"))
    return train, validation.take(min(MOST_HELD_OUT, len(validation)))


def pack(texts: list[str], tokenizer: Any, length: int) -> list[list[int]]:
    """Full sequences that run on from one document into the next, as RoBERTa's do."""
    # A page that spells out "<mask>" must not put a real mask in the data.
    encoded = tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)
    cls, sep = tokenizer.cls_token_id, tokenizer.sep_token_id
    stream: list[int] = []
    for ids in encoded["input_ids"]:
        stream += [*ids, sep]
    stream.pop()
    room = length - 2
    return [[cls, *stream[at : at + room], sep] for at in range(0, len(stream), room)]


def _to_arrow(corpus: Corpus, folder: Path) -> datasets.Dataset:
    def rows() -> Iterator[dict[str, str]]:
        return ({"text": document} for document in corpus.documents())

    try:
        return datasets.Dataset.from_generator(rows, cache_dir=str(folder), fingerprint="corpus")
    except datasets.exceptions.DatasetGenerationError as error:
        if isinstance(error.__cause__, HebspaceError):
            raise error.__cause__ from None
        raise
