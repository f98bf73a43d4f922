"""The sampler and its intervals, on numbers alone."""

from random import Random

import numpy as np
import pytest
from scan_coverage import READERS, make_corpus, simulate

from hebspace_cli.shards.scan.clusters import NO_CLUSTER, draw_evenly
from hebspace_cli.shards.scan.intervals import Sampled, intervals


@pytest.mark.parametrize("in_order", [False, True], ids=["shuffled", "sorted"])
@pytest.mark.parametrize("reader", READERS)
def test_intervals_cover_the_truth(reader, in_order):
    whole, each, bias = simulate(make_corpus(60_000, in_order), READERS[reader], 3000, trials=150)
    assert whole >= 0.9
    assert 0.93 <= each <= 0.995  # or else they are needlessly wide
    assert abs(bias) < 0.04


def test_each_cluster_is_drawn_with_its_chance():
    chances, random = [0.1, 0.7, 1, 0.5, 0.05, 0.9, 0.3], Random(0)
    draws = [draw_evenly(chances, random) for _ in range(10_000)]
    assert {len(set(drawn)) for drawn in draws} == {3, 4}
    assert np.bincount(np.concatenate(draws)) / len(draws) == pytest.approx(chances, abs=0.015)


def test_finding_nothing_does_not_prove_that_nothing_is_missing():
    rows = Sampled(np.full(50, 100), np.zeros(50, int), np.full(50, NO_CLUSTER), np.ones(50))
    ((low, high),) = intervals(rows, np.zeros(50, int), 0.01)
    assert low == 0 and 3 < high < 12
