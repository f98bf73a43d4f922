"""Scoring a language model's answers as the space paper does."""

import json
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, TextIO

from tqdm import tqdm

from hebspace_cli.errors import HebspaceError
from hebspace_cli.evaluation.output import FORMAT
from hebspace_cli.evaluation.results import Result, Speed
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import score
from hebspace_cli.llm.answers import Failure, Reply, added_spaces
from hebspace_cli.text.patterns import SURROGATE

# Far past any sentence, and about the longest answer that servers give.
MAX_CHARACTERS = 10_000
log = logging.getLogger(__name__)


class Model(Protocol):
    @property
    def device(self) -> str: ...

    def replies(self, texts: Sequence[str], guided: bool) -> Iterator[tuple[int, Reply]]:
        """Each text's index and reply, in any order."""


@dataclass(frozen=True)
class Trial:
    """One pass of a model over the data."""

    system: str
    device: str
    pairs: Sequence[Pair]
    replies: Sequence[Reply]
    seconds: float

    @cached_property
    def failures(self) -> Counter[str]:
        return Counter(reply.cause for reply in self.replies if isinstance(reply, Failure))

    @cached_property
    def spaces(self) -> dict[int, list[int] | None]:
        """For each row that got an answer: the spaces added, or `None` for an invalid answer."""
        return {
            row: added_spaces(self.pairs[row].input, reply)
            for row, reply in enumerate(self.replies)
            if isinstance(reply, str)
        }

    @property
    def invalid(self) -> int:
        return sum(offsets is None for offsets in self.spaces.values())

    def result(self) -> Result:
        """An invalid answer counts as the input unchanged. A failed row does not count at all."""
        answered = [self.pairs[row] for row in self.spaces]
        return Result(
            self.system,
            score(answered, (offsets or () for offsets in self.spaces.values())),
            Speed.of(answered, self.seconds),
            device=self.device,
            invalid=self.invalid / len(answered),
            failed=self.failures.total(),
        )

    def write_answers(self, file: TextIO) -> None:
        for row, (pair, reply) in enumerate(zip(self.pairs, self.replies, strict=True)):
            outcome = (
                {"failure": reply.cause}
                if isinstance(reply, Failure)
                else {"answer": reply, "valid": self.spaces[row] is not None}
            )
            record = {"format": FORMAT, "system": self.system, "input": pair.input}
            record |= {"output": pair.output, **outcome}
            file.write(json.dumps(record, ensure_ascii=False) + "\n")
        file.flush()


def run_trials(
    model: Model, name: str, pairs: Sequence[Pair], passes: Sequence[bool], answers: TextIO | None
) -> Iterator[Trial]:
    """A pass, guided or not, for each of `passes`, until one gets no answer at all."""
    for guided in passes:
        yield (trial := _run_trial(model, name, pairs, guided))
        if not trial.spaces:
            return
        if answers:
            trial.write_answers(answers)


def _run_trial(model: Model, name: str, pairs: Sequence[Pair], guided: bool) -> Trial:
    system = f"{name} ({'guided' if guided else 'not guided'})"
    texts = [pair.input.strip() for pair in pairs]
    replies = {
        row: reply
        for row, text in enumerate(texts)
        if (reply := _reply_without_model(text)) is not None
    }
    asked = [row for row in range(len(texts)) if row not in replies]
    start = time.perf_counter()
    arriving = model.replies([texts[row] for row in asked], guided)
    for index, reply in tqdm(arriving, desc=system, total=len(asked), unit="row", disable=None):
        replies[asked[index]] = reply
    seconds = time.perf_counter() - start
    trial = Trial(system, model.device, pairs, [replies[row] for row in sorted(replies)], seconds)
    if guided and trial.invalid:
        log.warning(
            "%s: %d of the answers broke the constraint, so decoding was not guided. "
            "A server needs vLLM's `structured_outputs` for it.",
            system,
            trial.invalid,
        )
    return trial


def check_complete(trials: Sequence[Trial]) -> None:
    """Figures over part of the data must not pass for a full run."""
    problems = []
    for trial in trials:
        if trial.failures:
            causes = trial.failures.most_common(3)
            problems.append(
                f"{trial.system}: {trial.failures.total():,} of {len(trial.pairs):,} rows failed "
                f"and are not scored: {' | '.join(f'{n:,} x {cause}' for cause, n in causes)}"
            )
    if problems:
        raise HebspaceError(". ".join(problems))


@contextmanager
def answers_file(path: Path | None) -> Iterator[TextIO | None]:
    """Opened before any request, so that a wrong path costs nothing."""
    if path is None:
        yield None
        return
    try:
        # For a lone surrogate, `backslashreplace` writes exactly its JSON escape.
        file = path.open("x", encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise HebspaceError(f"{path}: {error.strerror}; give --answers a new file") from None
    try:
        with file:
            yield file
    finally:
        if not path.stat().st_size:
            path.unlink()


def _reply_without_model(text: str) -> Reply | None:
    if len(text) > MAX_CHARACTERS:
        return Failure(f"over {MAX_CHARACTERS:,} characters; split the text into sentences")
    if SURROGATE.search(text):
        return Failure("holds a lone surrogate, which no model can read; mend or remove the row")
    return None if text else ""
