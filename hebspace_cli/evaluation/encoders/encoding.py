"""Turning examples into token rows, and predictions for those rows back into labels."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from hebspace_cli.evaluation.encoders.tasks import Example, Task
from hebspace_cli.training.pretrained import IGNORED

Row = dict[str, Any]


@dataclass(frozen=True)
class Encoded:
    """Rows from the shortest to the longest, so that evaluation batches need little padding."""

    rows: list[Row]
    origins: list[tuple[int, int]]  # each row's example, and which of its windows it is
    labels: Sequence[str]

    def decode(self, predicted: Any) -> list[list[str]]:
        """The labels of each example, from a label number for each row or each token."""
        found: dict[int, list[str]] = {}
        for index in sorted(range(len(self.rows)), key=self.origins.__getitem__):
            labelled = np.flatnonzero(np.atleast_1d(self.rows[index]["labels"]) != IGNORED)
            numbers = np.atleast_1d(predicted[index])[labelled]
            found.setdefault(self.origins[index][0], []).extend(self.labels[n] for n in numbers)
        return list(found.values())


def encode(task: Task, examples: Sequence[Example], tokenizer: Any, max_length: int) -> Encoded:
    labels = task.labels
    to_rows = _tagged_rows if task.tags_entities else _classified_rows
    placed = [
        (row, (number, window))
        for number, example in enumerate(examples)
        for window, row in enumerate(to_rows(example, labels, tokenizer, max_length))
    ]
    placed.sort(key=lambda pair: len(pair[0]["input_ids"]))
    return Encoded([row for row, _ in placed], [origin for _, origin in placed], labels)


def length_statistics(task: Task, tokenizer: Any, max_length: int) -> dict[str, float]:
    """Tokens per example over all three splits, special tokens included."""
    encoded = tokenizer([example.text for example in task.examples], verbose=False)
    lengths = np.array(list(map(len, encoded["input_ids"])))
    return {
        "max": int(lengths.max()),
        "mean": float(lengths.mean()),
        "p95": int(np.percentile(lengths, 95, method="higher")),
        "used": max_length,
        "longer": int((lengths > max_length).sum()),
    }


def _classified_rows(
    example: Example, labels: list[str], tokenizer: Any, max_length: int
) -> Iterator[Row]:
    ids = tokenizer(example.text, truncation=True, max_length=max_length)["input_ids"]
    yield {"input_ids": ids, "labels": labels.index(example.labels[0])}


def _tagged_rows(
    example: Example, labels: list[str], tokenizer: Any, max_length: int
) -> Iterator[Row]:
    """A long sentence goes on in further windows, so that every word is scored."""
    probe = tokenizer("a", return_special_tokens_mask=True)
    ordinary = [at for at, special in enumerate(probe["special_tokens_mask"]) if not special]
    prefix, suffix = probe["input_ids"][: ordinary[0]], probe["input_ids"][ordinary[-1] + 1 :]
    room = max_length - len(prefix) - len(suffix)

    windows: list[list[tuple[int, int]]] = [[]]
    for word in _labelled_words(example, labels, tokenizer):
        if len(windows[-1]) + len(word[:room]) > room:
            windows.append([])
        windows[-1] += word[:room]
    for window in windows:
        ids, targets = zip(*window, strict=True)
        yield {
            "input_ids": [*prefix, *ids, *suffix],
            "labels": [*[IGNORED] * len(prefix), *targets, *[IGNORED] * len(suffix)],
        }


def _labelled_words(
    example: Example, labels: list[str], tokenizer: Any
) -> list[list[tuple[int, int]]]:
    """Each word's (token, label) pairs. Only its first token carries the label.

    The sentence is tokenized as running text and aligned by offsets. Tokenized word by word, it
    would lose the spaces that byte-level and character models were trained on.
    """
    ends = [end - 1 for end in accumulate(len(word) + 1 for word in example.pieces)]
    starts = [0, *(end + 1 for end in ends[:-1])]
    waiting = {word: labels.index(label) for word, label in enumerate(example.labels)}
    words: list[list[tuple[int, int]]] = [[] for _ in ends]
    encoded = tokenizer(
        example.text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )
    for token, (start, end) in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
        word = min(bisect_right(ends, start), len(ends) - 1)
        is_space_before = end <= starts[word]
        words[word].append((token, IGNORED if is_space_before else waiting.pop(word, IGNORED)))
    # A normalizer can erase a whole word, such as a lone direction mark.
    for word, label in waiting.items():
        stand_in = tokenizer.unk_token_id
        words[word].append((tokenizer.pad_token_id if stand_in is None else stand_in, label))
    return words
