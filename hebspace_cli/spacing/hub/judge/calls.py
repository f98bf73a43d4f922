"""Close calls: the words whose spacing is in doubt, each with its likeliest readings."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from hebspace_cli.runtime.network import CANDIDATES
from hebspace_cli.spacing.bundled.screen import GLUED, HERE
from hebspace_cli.spacing.bundled.windows import Proposals
from hebspace_cli.spacing.hub.characters import plain_symbols
from hebspace_cli.spacing.hub.judge.masked_lm import Readings
from hebspace_cli.spacing.splits import Logits
from hebspace_cli.text.batch import Bytes, Flags, Ints
from hebspace_cli.text.parsed import Parsed
from hebspace_cli.text.symbols import EDGE, NEWLINE, SPACE
from hebspace_cli.text.words import Indexes

MARGIN = 5.0  # logits from the threshold, or from the likeliest reading, within which one counts
BEFORE, AFTER = 90, 60  # symbols of context
LONGEST_WORD = 24  # a longer one is glued for sure, and each cluster of its gaps is a call
CLUSTER_STEP, LONGEST_CLUSTER = 2, 64
MOST_DOUBTS = 5  # gaps of a call that its readings may differ in


@dataclass(frozen=True)
class Call:
    gaps: slice  # of the proposals
    cuts: Flags  # [reading, gap]
    priors: Logits  # each reading's log-odds
    whole: bool  # whether the last reading is the word unsplit; the others take it to be glued
    readings: Readings


def close_calls(parsed: Parsed, proposals: Proposals, likely: Indexes, bar: float) -> list[Call]:
    """`likely` are the places that get a space when they stand in a call's context."""
    places, words, logits = proposals
    starts, ends = parsed.words.starts[words], parsed.words.ends[words]
    long = ends - starts > LONGEST_WORD
    calls = []
    for gaps in _doubtful_groups(proposals, (places - starts) // LONGEST_CLUSTER, long, bar):
        here = logits[gaps, HERE].astype(np.float64)
        glued = float(logits[gaps, GLUED][here.argmax()])
        whole = not long[gaps.start] and glued < bar + MARGIN
        cuts = _likeliest_cuts(places[gaps], here, long[gaps.start])[: CANDIDATES - whole]
        if glued < bar - MARGIN or len(cuts) + whole < 2:
            continue
        priors = (cuts * here).sum(axis=1)
        priors += glued - np.logaddexp.reduce(priors)
        if whole:
            cuts, priors = np.vstack([cuts, np.zeros_like(cuts[0])]), np.append(priors, 0.0)
        readings = _spell(parsed, places[gaps], cuts, likely)
        calls.append(Call(gaps, cuts, priors, whole, readings))
    return calls


def _doubtful_groups(proposals: Proposals, parts: Ints, long: Flags, bar: float) -> Iterator[slice]:
    places, words, logits = proposals
    apart = (np.diff(places) > CLUSTER_STEP) | (np.diff(parts) != 0)
    bounds = np.flatnonzero(np.r_[True, (np.diff(words) != 0) | (long[1:] & apart), True])
    glued, here = logits[:, GLUED], logits[:, HERE]
    doubtful = (glued > bar - MARGIN) & ((glued < bar + MARGIN) | (np.abs(here) < MARGIN))
    for group in np.unique(np.searchsorted(bounds, np.flatnonzero(doubtful), side="right")):
        yield slice(int(bounds[group - 1]), int(bounds[group]))


def _likeliest_cuts(places: Indexes, here: Logits, may_be_empty: bool) -> Flags:
    """The ways to cut that come within MARGIN of the best one, best first."""
    doubts = np.argsort(np.abs(here), kind="stable")[:MOST_DOUBTS]
    cuts = np.tile(here > 0, (2 ** len(doubts), 1))
    cuts[:, doubts] = list(product((False, True), repeat=len(doubts)))
    # Gaps a letter apart are rivals, unless the model believes in both.
    rivals = (np.diff(places) == 1) & (np.minimum(here[1:], here[:-1]) < 0)
    cuts = cuts[(cuts.any(axis=1) | may_be_empty) & ~(cuts[:, 1:] & cuts[:, :-1] & rivals).any(1)]
    odds = (cuts * here).sum(axis=1)
    order = np.argsort(-odds, kind="stable")
    return cuts[order[odds[order] > odds.max() - MARGIN]]


def _spell(parsed: Parsed, places: Indexes, cuts: Flags, likely: Indexes) -> Readings:
    """Each way to cut, amid the whole words that stand near it on its line."""
    codes = parsed.symbols.codes
    start = _reach(codes, int(places[0]), -BEFORE) + 1
    end = _reach(codes, int(places[-1]), AFTER)
    text = plain_symbols(parsed.symbols, start, end)
    near = likely[slice(*np.searchsorted(likely, [start + 1, end]))]
    others = set(near.tolist()).difference(places.tolist())
    return tuple(
        " ".join(
            text[first - start : last - start]
            for first, last in pairwise([start, *sorted(others.union(places[cut].tolist())), end])
        ).strip()
        for cut in cuts
    )


def _reach(codes: Bytes, place: int, distance: int) -> int:
    """The line's end, if it lies within `distance` of `place`, or else the farthest space."""
    step = 1 if distance > 0 else -1
    symbols = codes[place::step][: abs(distance)]
    if len(stops := np.flatnonzero((symbols == EDGE) | (symbols == NEWLINE))):
        return place + step * int(stops[0])
    spaces = np.flatnonzero(symbols == SPACE)
    return place + step * (int(spaces[-1]) if len(spaces) else len(symbols) - 1)
