import numpy as np
import pytest
from scipy import stats

from cganuc_tf.evaluation.comparison import Bootstrap, share_estimate


def share_holding_zero(bootstrap, samples):
    return np.mean([(mean := bootstrap.mean(values)).low <= 0 <= mean.high for values in samples])


@pytest.mark.parametrize("n_rows", [8, 200, 5000])
def test_intervals_hold_the_mean_of_independent_rows(n_rows):
    samples = np.random.default_rng(0).normal(size=(300, n_rows))
    assert 0.91 <= share_holding_zero(Bootstrap(n_rows), samples) <= 0.985


def test_overlapping_returns_need_blocks():
    daily = np.random.default_rng(0).normal(size=(300, 504))
    weekly = np.lib.stride_tricks.sliding_window_view(daily, 5, axis=1).sum(axis=2)
    assert share_holding_zero(Bootstrap(500, overlap=5), weekly) >= 0.9
    assert share_holding_zero(Bootstrap(500), weekly) < 0.75


def test_groups_are_resampled_whole():
    copies = np.random.default_rng(0).normal(size=(300, 30)).repeat(10, axis=1)
    bootstrap = Bootstrap(300, groups=np.arange(30).repeat(10).astype(str))
    assert bootstrap.effective_rows == 30
    assert share_holding_zero(bootstrap, copies) >= 0.91


def test_pairing_finds_a_difference_that_separate_intervals_hide():
    rng = np.random.default_rng(0)
    first = rng.normal(size=200)
    second, bootstrap = first + rng.normal(0.02, 0.02, 200), Bootstrap(200)
    assert bootstrap.mean(first).high > bootstrap.mean(second).low
    assert bootstrap.difference(first, second).high < 0


def test_correlation_matches_fishers_interval():
    first, noise = np.random.default_rng(0).normal(size=(2, 1000))
    reference = stats.pearsonr(first, first + noise)
    estimate = Bootstrap(1000).correlation(first, first + noise)
    assert estimate.value == pytest.approx(reference.statistic)
    assert (estimate.low, estimate.high) == pytest.approx(reference.confidence_interval(), abs=0.01)


def test_one_block_gives_no_interval():
    estimate = Bootstrap(10, overlap=5).mean(np.arange(10.0))
    assert estimate.value == 4.5
    assert np.isnan([estimate.low, estimate.high]).all()


@pytest.mark.parametrize("hits", [0, 7, 10])
def test_shares_have_exact_intervals(hits):
    estimate = share_estimate(hits / 10, 10)
    assert (estimate.low, estimate.high) == pytest.approx(stats.binomtest(hits, 10).proportion_ci())


def test_a_unanimous_share_is_still_uncertain():
    assert Bootstrap(10).share(np.ones(10, bool)).low == pytest.approx(0.69, abs=0.01)
