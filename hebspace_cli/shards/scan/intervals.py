"""95% intervals for a sample's rates of missing spaces."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebspace_cli.shards.scan.clusters import NO_CLUSTER
from hebspace_cli.text.batch import Ints

Reals = NDArray[np.float64]
NORMAL_QUANTILE = 1.96
BORROWED_CLUSTERS = 2  # how much a group leans on the whole sample for its spread
CLUSTER_SPAN = 1 << 31  # above any cluster's number


class Sampled(NamedTuple):
    """Columns with an entry for each row of a sample."""

    words: Ints
    missing: Ints
    clusters: Ints
    chances: Reals  # of having been read


def intervals(rows: Sampled, groups: Ints, share: float) -> Reals:
    """The least and most spaces that each group's sampled words would miss at its true rate.

    `share` is each row's chance of being in the sample. Missing spaces come in bursts, so a count
    is taken for a Poisson count of bursts, whose size is its variance over its mean. That gives
    Fay and Feuer's gamma interval, which leans upwards as the data does, and covers a count of 0.
    """
    own, evidence = _burst_sizes(rows, groups, share)
    # A group with few damaged clusters says little of its own bursts, and borrows from the rest.
    # The typical size is a geometric mean, or one source full of menus would stand for all.
    (overall,), _ = _burst_sizes(rows, np.zeros_like(groups), share)
    logs = np.log(np.maximum(np.append(own, overall), 1 - share))
    typical = np.exp(np.average(logs, weights=np.append(evidence, BORROWED_CLUSTERS)))
    freedom = evidence + BORROWED_CLUSTERS
    sizes = (evidence * own + BORROWED_CLUSTERS * typical) / freedom
    sizes *= (1 + 1.2 / freedom) ** 2  # about Student's t over the normal quantile, squared
    missing, largest = np.bincount(groups, rows.missing), sizes.copy()
    np.maximum.at(largest, groups, (1 - share) * _residuals(rows, groups))
    # The upper end allows for one more burst like the largest, which a sample easily misses.
    wider = (missing * sizes + largest**2) / (missing + largest)
    low = sizes * _gamma(missing / sizes, -NORMAL_QUANTILE)
    high = wider * _gamma((missing + largest) / wider, NORMAL_QUANTILE)
    return np.stack([low, high], axis=1)


def _residuals(rows: Sampled, groups: Ints) -> Reals:
    """How many more spaces each row misses than its group's rate would have it."""
    rates = np.bincount(groups, rows.missing) / np.maximum(np.bincount(groups, rows.words), 1)
    return rows.missing - rates[groups] * rows.words


def _burst_sizes(rows: Sampled, groups: Ints, share: float) -> tuple[Reals, Reals]:
    """Each group's, and how many clusters bear it out."""
    missing, residuals = np.bincount(groups, rows.missing), _residuals(rows, groups)
    count = len(missing)
    variances = np.bincount(groups, (rows.chances - share) * residuals**2)
    # Clusters are drawn at even steps, so chance shows in how each differs from the one before.
    drawn = rows.clusters != NO_CLUSTER
    cells, members = np.unique((groups * CLUSTER_SPAN + rows.clusters)[drawn], return_inverse=True)
    sums = np.bincount(members, (np.sqrt(1 - rows.chances) * residuals)[drawn])
    earlier = np.append(0, sums[:-1]) * (np.diff(cells, prepend=-2) == 1)
    owners = cells // CLUSTER_SPAN
    variances += np.bincount(owners, sums * (sums - earlier), count)
    clusters = np.bincount(owners, minlength=count) + np.bincount(groups, ~drawn)
    evidence = np.minimum(clusters - 1, np.bincount(groups, rows.missing > 0))
    own = variances / np.maximum(missing, 1) * clusters / np.maximum(clusters - 1, 1)
    return own, evidence


def _gamma(shape: Reals, normal_quantile: float) -> Reals:
    """A quantile, by Wilson and Hilferty's approximation."""
    ninth = 1 / (9 * np.maximum(shape, 1e-9))
    return shape * np.maximum(1 - ninth + normal_quantile * np.sqrt(ninth), 0) ** 3
