import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from coco_jax.comparison import statistics

SCORES = st.lists(st.integers(-5, 5), min_size=1, max_size=13).map(lambda x: np.array(x, float))


def test_by_hand():
    assert statistics.iqm(np.array([100.0, 1, 2, 3, 4, 5, 6, -50])) == 3.5
    assert np.isnan(statistics.iqm(np.array([np.nan, 1, 2, 3])))
    tasks = [np.array([0.0, 1]), np.array([1.0, 2, 3, 4])]
    assert statistics.profile(tasks, np.array([-1, 0, 1, 4])).tolist() == [1, 0.75, 0.375, 0]
    assert statistics.improvement([*tasks, np.array([1.0]), np.array([0.0, 9])]) == (0.25 + 0.5) / 2


@given(SCORES, SCORES)
def test_against_scipy_and_counting(x, y):
    assert statistics.iqm(x) == pytest.approx(stats.trim_mean(x, 0.25))
    wins = [(a > b) + (a == b) / 2 for a, b in itertools.product(x, y)]
    assert statistics.improvement([x, y]) == pytest.approx(np.mean(wins))


def test_the_interval_is_scipys_stratified_one():
    # The tasks lie apart, so redrawing across them would give a much wider interval.
    tasks = list(np.random.default_rng(0).normal([[0], [3], [6]], 1, (3, 10)))
    ours = statistics.bootstrap(statistics.pooled_iqm, tasks)
    theirs = stats.bootstrap(
        tasks,
        lambda *x, axis: stats.trim_mean(np.concatenate(x, axis), 0.25, axis),
        method="percentile",
        rng=1,
    )
    np.testing.assert_allclose(ours[1:], theirs.confidence_interval, atol=0.03)
    assert ours == statistics.bootstrap(statistics.pooled_iqm, tasks)


def test_one_seed_has_no_interval():
    assert np.isnan(statistics.bootstrap(statistics.pooled_iqm, [np.array([2.0])])[1:]).all()


def test_the_means_interval_is_scipys():
    returns = np.array([3.0, 9, 4, 7])
    expected = stats.ttest_1samp(returns, 0).confidence_interval(0.95)
    np.testing.assert_allclose(statistics.mean_interval(returns), expected)
