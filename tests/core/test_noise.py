import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cganuc_tf.noise import make_row_noise


def draw_noise(row_count, size, draw_count, seed=0, mixing=None):
    row_keys = tf.range(row_count, dtype=tf.float32)[:, None]
    return make_row_noise(row_keys, size, tf.constant(draw_count), seed, mixing).gather_rows(slice(None)).numpy()


def make_brownian_mixing(horizon):
    days = np.arange(1, horizon + 1)
    return np.linalg.cholesky(np.sqrt(np.minimum.outer(days, days) / np.maximum.outer(days, days))).T


def test_noise_is_normal_and_independent_between_rows_inputs_and_seeds():
    noise = np.hstack([draw_noise(3, 10, 20_000, seed).reshape(20_000, 30) for seed in (0, 1)])
    assert np.abs(np.corrcoef(noise.T) - np.eye(60)).max() < 0.035
    assert min(stats.kstest(column, "norm").pvalue for column in noise.T) > 1e-3


@given(st.integers(100, 3000), st.integers(1, 12), st.integers(0, 2**31 - 1))
def test_all_rows_have_the_same_points_in_different_orders(draw_count, size, seed):
    first, second = draw_noise(2, size, draw_count, seed).transpose(1, 0, 2)
    np.testing.assert_array_equal(first[first[:, 0].argsort()], second[second[:, 0].argsort()])
    assert (first[:, 0] == second[:, 0]).mean() < 0.1


@pytest.mark.parametrize("draw_count", [1, 10, 100, 1000])
def test_a_sum_over_rows_has_the_variance_of_independent_rows(draw_count):
    seeds = range(max(1, 200 // draw_count))
    sums = np.concatenate([draw_noise(2000, 1, draw_count, seed).sum(axis=(1, 2)) for seed in seeds])
    assert stats.kstest(sums / np.sqrt(2000), "norm").pvalue > 0.01


def test_each_day_of_a_short_horizon_has_one_score_in_each_stratum():
    mixing = make_brownian_mixing(5)
    scores = np.sort(draw_noise(1, 6, 1000, 3, mixing)[:, 0, :5] @ mixing, axis=0)
    levels = np.r_[0.3, np.arange(1.5, 999), 999.7] / 1000
    np.testing.assert_allclose(stats.norm.cdf(scores.T), np.tile(levels, (5, 1)), atol=1e-5)


def test_the_points_keep_the_mean_of_a_heavy_tail():
    assert np.exp(1.5 * draw_noise(1, 1, 1000)).mean() == pytest.approx(np.exp(1.5**2 / 2), rel=0.01)


@pytest.mark.parametrize(
    "mixing", [make_brownian_mixing(5), make_brownian_mixing(60), np.eye(20), np.array([[1, 1], [0, 1e-3]])]
)
def test_stratifying_the_outputs_keeps_the_noise_white(mixing):
    noise = draw_noise(1, len(mixing) + 1, 4000, 0, mixing)[:, 0]
    assert np.abs(np.cov(noise.T) - np.eye(len(mixing) + 1)).max() < 0.07


def test_no_two_of_many_rows_share_an_order():
    first_draws = draw_noise(5000, 1, 1000)[:4, :, 0].T
    assert len(np.unique(first_draws, axis=0)) == 5000
