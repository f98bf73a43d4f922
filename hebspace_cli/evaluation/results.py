"""Systems side by side, as text and as JSON."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hebspace_cli import __version__
from hebspace_cli.evaluation.output import table, to_json
from hebspace_cli.gold.calibrate import Point, best_f1
from hebspace_cli.gold.corrupt import split_sentences
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import Score, Tally

HEADINGS = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "wrong_per_10k": "wrong/10k words",
}


@dataclass(frozen=True)
class Speed:
    seconds: float
    sentences: int
    megabytes: float

    @classmethod
    def of(cls, pairs: Sequence[Pair], seconds: float) -> "Speed":
        sentences = sum(len(split_sentences(pair.input)) for pair in pairs)
        size = sum(len(pair.input.encode("utf-8", "surrogatepass")) for pair in pairs)
        return cls(seconds, sentences, size / 1e6)

    @property
    def sentences_per_s(self) -> float:
        return self.sentences / self.seconds

    @property
    def mb_per_s(self) -> float:
        return self.megabytes / self.seconds


@dataclass(frozen=True)
class Result:
    """One system on one data set."""

    system: str
    score: Score
    speed: Speed
    device: str = "cpu"
    invalid: float | None = None  # the share of answers that changed more than spaces
    failed: int | None = None  # rows that got no answer, and are not in `score`
    curve: Sequence[Point] = ()
    against: str | None = None  # the system that its speed is given as a multiple of


@dataclass(frozen=True)
class Comparison:
    data: str
    results: Sequence[Result]

    @property
    def speed_ups(self) -> list[dict[str, Any]]:
        seconds = {result.system: result.speed.seconds for result in self.results}
        return [
            {
                "system": r.system,
                "against": r.against,
                "times": seconds[r.against] / r.speed.seconds,
            }
            for r in self.results
            if r.against
        ]


def render(comparisons: Sequence[Comparison], hardware: str, as_json: bool) -> str:
    """The output of `bench` and of `llm bench`."""
    if as_json:
        data = [
            {
                "name": c.data,
                "results": list(map(_result_json, c.results)),
                "speed_ups": c.speed_ups,
            }
            for c in comparisons
        ]
        return to_json({"hebspace": __version__, "hardware": hardware, "data": data})
    parts = []
    for each in comparisons:
        ratios = map(
            "{system} ran at {times:.1f} times the speed of {against}.".format_map, each.speed_ups
        )
        parts += [f"== {each.data} ==", *_tables(each.results), "\n".join(ratios)]
    parts.append(f"Brackets hold 95% bootstrap intervals over rows. Hardware: {hardware}.")
    return "\n\n".join(filter(None, parts))


def _tables(results: Sequence[Result]) -> list[str]:
    """Accuracy with 95% intervals for each kind of space, then whole rows and speed."""
    kinds = {
        "Between words": [(result.system, result.score.words) for result in results],
        "Punctuation": [(r.system, r.score.punctuation) for r in results if r.score.punctuation],
    }
    accuracy = [
        table([{title: system, **_accuracy_cells(tally)} for system, tally in tallies])
        for title, tallies in kinds.items()
        if tallies
    ]
    return [*accuracy, table(list(map(_overall_cells, results)))]


def _result_json(result: Result) -> dict[str, Any]:
    score, speed = result.score, result.speed
    return {
        "system": result.system,
        "device": result.device,
        "words": _tally_json(score.words),
        "punctuation": score.punctuation and _tally_json(score.punctuation),
        "rows": score.rows,
        "exact_rows": score.exact,
        "rare_words": score.rare_words,
        "rare_words_split": score.rare_words_split,
        "invalid": result.invalid,
        "failed": result.failed,
        **asdict(speed),
        "sentences_per_s": speed.sentences_per_s,
        "mb_per_s": speed.mb_per_s,
        "best": best_f1(result.curve) if result.curve else None,
        "curve": result.curve,
    }


def _tally_json(tally: Tally) -> dict[str, Any]:
    counts = {"right": tally.right, "wrong": tally.wrong, "missed": tally.missed}
    return {**counts, **tally.measures(), "intervals": tally.intervals()}


def _accuracy_cells(tally: Tally) -> dict[str, str]:
    cells = {
        "right": f"{tally.right:,}",
        "wrong": f"{tally.wrong:,}",
        "missed": f"{tally.missed:,}",
    }
    intervals = tally.intervals()
    for name, value in tally.measures().items():
        digits = 1 if name == "wrong_per_10k" else 3
        low, high = intervals[name]
        shown = f"{value:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"
        cells[HEADINGS[name]] = shown if math.isfinite(value) else "-"
    return cells


def _overall_cells(result: Result) -> dict[str, str | None]:
    score, speed = result.score, result.speed
    best = best_f1(result.curve) if result.curve else None
    rare = f"{score.rare_words_split:,} of {score.rare_words:,}"
    return {
        "Overall": result.system,
        "rows right": f"{score.exact:,} of {score.rows:,}",
        "rare words split": rare if score.rare_words else None,
        "best F1": f"{best.f1:.3f} at {best.threshold}" if best and best.f1 > 0 else None,
        "invalid": None if result.invalid is None else f"{result.invalid:.1%}",
        "failed": None if result.failed is None else f"{result.failed:,}",
        "device": result.device,
        "seconds": _figure(speed.seconds),
        "sentences/s": _figure(speed.sentences_per_s),
        "MB/s": _figure(speed.mb_per_s),
    }


def _figure(value: float) -> str:
    """At least three significant digits, and no exponent."""
    digits = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{digits}f}"
