"""Running systems on data sets, with loading and warming up left out of the time."""

import logging
import time
from collections.abc import Sequence
from dataclasses import astuple, replace
from itertools import chain, cycle

from hebspace_cli.evaluation.bench.systems import System
from hebspace_cli.evaluation.data import DataSet, load_data
from hebspace_cli.evaluation.results import Comparison, Result, Speed
from hebspace_cli.gold.calibrate import sweep
from hebspace_cli.gold.corrupt import split_sentences
from hebspace_cli.gold.pairs import Pair
from hebspace_cli.gold.score import pool, score

WARM_UP_ROWS = 4

log = logging.getLogger(__name__)


def compare(
    systems: Sequence[System], data: Sequence[DataSet], *, repeat_to: int = 0, curves: bool = False
) -> list[Comparison]:
    """One comparison for each data set and, if there are several, one of them pooled."""
    by_system = []
    for system in systems:
        log.info("Running %s", system.name)
        results = _run(system, data, repeat_to)
        if len(data) > 1:
            results.append(_pooled(results))
        by_system.append(_with_curves(system, data, results) if curves else results)
    names = [each.name for each in data] + ["pooled"] * (len(data) > 1)
    by_data = zip(*by_system, strict=True)
    return [Comparison(*pair) for pair in zip(names, by_data, strict=True)]


def _run(system: System, data: Sequence[DataSet], repeat_to: int) -> list[Result]:
    find = system.load()
    find([pair.input for pair in load_data(None, limit=WARM_UP_ROWS).pairs])
    results = []
    for each in data:
        timed = _repeated(each.pairs, repeat_to)
        texts = [pair.input for pair in timed]
        started = time.perf_counter()
        found = find(texts)
        speed = Speed.of(timed, time.perf_counter() - started)
        # Repeats would narrow the intervals, so they are only timed.
        offsets = ([e.offset for e in edits if not e.removes] for edits in found[: len(each.pairs)])
        scored = score(each.pairs, offsets)
        results.append(Result(system.name, scored, speed, system.device, against=system.against))
    return results


def _repeated(pairs: list[Pair], sentences: int) -> list[Pair]:
    timed: list[Pair] = []
    for pair in cycle(pairs):
        if len(timed) >= len(pairs) and sentences <= 0:
            break
        timed.append(pair)
        sentences -= len(split_sentences(pair.input)) or 1
    return timed


def _pooled(results: Sequence[Result]) -> Result:
    speed = Speed(*map(sum, zip(*(astuple(result.speed) for result in results), strict=True)))
    return replace(results[0], score=pool([result.score for result in results]), speed=speed)


def _with_curves(system: System, data: Sequence[DataSet], results: list[Result]) -> list[Result]:
    if system.load_for_sweep is None:
        return results
    find = system.load_for_sweep()
    pairs = [each.pairs for each in data]
    edits = [find([pair.input for pair in each]) for each in pairs]
    if len(data) > 1:
        pairs.append(list(chain(*pairs)))
        edits.append(list(chain(*edits)))
    curves = map(sweep, pairs, edits)
    return [replace(result, curve=curve) for result, curve in zip(results, curves, strict=True)]
