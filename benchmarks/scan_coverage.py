"""How often `scan`'s 95% intervals hold the truth, on made-up counts and with no model.

python benchmarks/scan_coverage.py [TRIALS]
"""

import sys
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from hebspace_cli.shards.review.chance import lottery
from hebspace_cli.shards.scan.clusters import NO_CLUSTER, draw_evenly
from hebspace_cli.shards.scan.intervals import Sampled, intervals
from hebspace_cli.shards.scan.row_groups import group_chances
from hebspace_cli.shards.scan.sample import rows_to_read
from hebspace_cli.shards.scan.windows import ROWS_PER_WINDOW, place_windows

# Each source's share of the rows, its median words a row, and its missing spaces a word.
SOURCES = ((0.5, 30, 0.008), (0.3, 300, 0.001), (0.15, 1500, 0.0005), (0.05, 200, 0.04))


class Corpus(NamedTuple):
    sources: np.ndarray
    words: np.ndarray
    missing: np.ndarray


def make_corpus(rows: int, in_order: bool) -> Corpus:
    """Lengths are log-normal. Damage varies from site to site, and from row to row within one."""
    random = np.random.default_rng(0)
    shares, medians, rates = map(np.array, zip(*SOURCES, strict=True))
    sources = np.sort(random.choice(len(SOURCES), rows, p=shares))
    words = np.ceil(medians[sources] * random.lognormal(0, 0.8, rows)).astype(np.int64)
    sites = random.gamma(2, 1 / 2, rows // 200 + 1)[np.arange(rows) // 200]
    missing = random.poisson(words * rates[sources] * sites * random.gamma(0.5, 2, rows))
    order = np.arange(rows) if in_order else random.permutation(rows)
    return Corpus(sources[order], words[order], missing[order])


Read = tuple[np.ndarray, np.ndarray, np.ndarray, float]  # rows, clusters, chances, the lowest


def read_through(corpus: Corpus, _wanted: int, _random: Random) -> Read:
    rows = np.arange(len(corpus.words))
    return rows, np.full(len(rows), NO_CLUSTER), np.ones(len(rows)), 1


def seek(corpus: Corpus, wanted: int, random: Random) -> Read:
    edges = np.append(0, np.cumsum(40 + 10 * corpus.words))
    size, per_stretch = int(edges[-1]), len(corpus.words) // wanted
    width = size // (wanted // ROWS_PER_WINDOW * per_stretch)
    starts, ends, clusters = np.array(place_windows([size], width, per_stretch, random)[0]).T
    firsts, lasts = np.searchsorted(edges[:-1], starts), np.searchsorted(edges[:-1], ends)
    rows, owners = _ranges(firsts, lasts)
    return rows, clusters[owners], np.full(len(rows), 1 / per_stretch), 1 / per_stretch


def pick_row_groups(corpus: Corpus, wanted: int, random: Random) -> Read:
    """Groups of equal bytes, so that those of short rows are larger."""
    bytes_so_far = np.cumsum(40 + 10 * corpus.words)
    edges = np.unique(np.searchsorted(bytes_so_far, np.linspace(0, bytes_so_far[-1] + 1, 1001)))
    chances = np.array(group_chances(np.diff(edges).tolist(), wanted))
    drawn = np.array(draw_evenly(chances.tolist(), random))
    clusters = np.where(chances[drawn] < 1, np.cumsum(chances[drawn] < 1), NO_CLUSTER)
    rows, owners = _ranges(edges[drawn], edges[drawn + 1])
    return rows, clusters[owners], chances[drawn][owners], chances.min()


def _ranges(firsts: np.ndarray, lasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    owners = np.repeat(np.arange(len(firsts)), lasts - firsts)
    return firsts[owners] + np.arange(len(owners)) - np.searchsorted(owners, owners), owners


READERS = {"read through": read_through, "seeking": seek, "row groups": pick_row_groups}


def simulate(
    corpus: Corpus, read: Callable[[Corpus, int, Random], Read], size: int, trials: int
) -> tuple[float, float, float]:
    """The coverage of the whole's interval, that of the sources', and the mean estimate's error."""
    whole = corpus.missing.sum() / corpus.words.sum()
    each = np.bincount(corpus.sources, corpus.missing) / np.bincount(corpus.sources, corpus.words)
    outcomes = []
    for seed in range(trials):
        rows, clusters, chances, lowest = read(corpus, rows_to_read(size), Random(seed))
        tickets = lottery(rows, seed) * chances
        share = min(lowest, np.partition(tickets, size)[size]) if len(rows) > size else lowest
        rows, clusters, chances = (column[tickets < share] for column in (rows, clusters, chances))
        sampled = Sampled(corpus.words[rows], corpus.missing[rows], clusters, chances)
        covered = []
        for groups, truth in ((rows * 0, whole), (corpus.sources[rows], each)):
            low, high = intervals(sampled, groups, share).T / np.bincount(groups, sampled.words)
            covered.append(np.mean((low <= truth) & (truth <= high)))
        outcomes.append((*covered, sampled.missing.sum() / sampled.words.sum() / whole - 1))
    return tuple(np.mean(outcomes, axis=0))


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    corpora = {name: make_corpus(400_000, name == "sorted") for name in ("shuffled", "sorted")}
    table = [
        (name, order, *(x for n in (20_000, 2000) for x in simulate(corpus, read, n, trials)))
        for name, read in READERS.items()
        for order, corpus in corpora.items()
    ]
    titles = [f"{size}: {name}" for size in ("20,000", "2,000") for name in ("all", "each", "bias")]
    print(tabulate(table, ("Sampling", "Corpus", *titles), tablefmt="github", floatfmt=".1%"))
